//! Cutting from an equation all that it does not rest on.
//!
//! before: `sin(min(b * b, -1.0) + c)` is `sin(-1.0 + c)`
//! after:  `min(a, -1.0)` is `-1.0`, where `a` is not negative

use super::formulas::folded;
use super::price::{self, LEAST_SAVING};
use super::range::{Range, facts_within};
use super::samples::Samples;
use super::term::Term;
use crate::ir::Properties;
use crate::target::Model;

/// The inputs on which a smaller equation must still hold.
const ROWS: usize = 192;

/// Two terms that agree while their variables are in their ranges.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Equation {
    pub left: Term,
    pub right: Term,
    pub ranges: Vec<Range>,
}

impl Equation {
    /// The smallest equation found of which this one is a case, and whose right side is still the cheaper.
    pub fn shrunk(mut self, model: &Model, seed: u64) -> Self {
        let price = |side: &Term| price::of_term(&folded(side), &[], model);
        let pays = |equation: &Self| price(&equation.right) <= price(&equation.left) - LEAST_SAVING;
        while let Some(smaller) =
            self.inner().into_iter().chain(self.outer()).filter(pays).find_map(|it| it.if_it_holds(seed))
        {
            self = smaller;
        }
        self
    }

    /// Without the operation at the root of both sides.
    fn inner(&self) -> Vec<Self> {
        let (Term::Op(op, _, ours), Term::Op(other, _, theirs)) = (&self.left, &self.right) else { return Vec::new() };
        let mut orders = vec![theirs.clone()];
        if other.has(Properties::COMMUTATIVE) {
            orders.push(theirs.clone());
            orders[1].swap(0, 1);
        }
        let only_difference = |theirs: &Vec<Term>| {
            let differing: Vec<_> = ours.iter().zip(theirs).filter(|(a, b)| a.sorted() != b.sorted()).collect();
            let [(left, right)] = differing[..] else { return None };
            Some(Self { left: left.clone(), right: right.clone(), ranges: self.ranges.clone() })
        };
        orders.iter().filter(|_| op == other).filter_map(only_difference).collect()
    }

    /// With a variable in place of one part, the largest first.
    fn outer(&self) -> Vec<Self> {
        let without = |part: &Term| {
            let (variable, part) = (Term::Variable(part.ty(), self.ranges.len() as u32), part.sorted());
            let range = Range::of(&facts_within(&part, &self.ranges), part.ty());
            let [left, right] = [&self.left, &self.right]
                .map(|side| side.replacing(&mut |other| (other.sorted() == part).then(|| variable.clone())));
            Self { left, right, ranges: [&self.ranges[..], &[range]].concat() }
        };
        self.left.parts().skip(1).filter(|part| !part.operands().is_empty()).map(without).collect()
    }

    /// The same with its variables numbered as they appear, unless samples refute it.
    fn if_it_holds(self, seed: u64) -> Option<Self> {
        let (left, right) = (self.left.sorted(), self.right);
        let numbers = left.distinct_variables();
        let is_rule = !left.operands().is_empty() && right.variables().all(|number| numbers.contains(&number));
        if !is_rule || left.ty() != right.ty() {
            return None;
        }
        let ranges: Vec<Range> = numbers.iter().map(|&number| self.ranges[number as usize]).collect();
        let [left, right] = [left, right].map(|side| side.renumbered(&numbers));
        Samples::draw(&left, &ranges, &[], ROWS, seed).agree(&left, &right).then_some(Self { left, right, ranges })
    }
}
