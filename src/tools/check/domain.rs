//! The values that a guard leaves to an input, where they are few.
//!
//! ```text
//! (ult ?a 256)        0 to 255
//! (power-of-two ?c)   1, 2, 4, ...
//! ```
//!
//! An integer's bits are chosen from the top down, and a choice is dropped as soon as ranges and known bits show that
//! the guard fails for all that follow from it.

use std::ops::RangeInclusive;

use smallvec::SmallVec;

use super::case::{Case, Condition};
use crate::analysis::facts::Facts;
use crate::ir::{Builder, Op, Scalar, Type, Value};
use crate::rules::Property;

/// A guard that speaks of low bits alone is decided only at the last choice. The search ends after this many choices
/// for each value that is wanted, and each of an input's bits.
const CHOICES_PER_VALUE: usize = 4;

/// Every value of one input with which the guard may hold, given the `fixed` ones; `None` if there are over `limit`.
pub(super) fn values(case: &Case<'_>, input: usize, fixed: &[(usize, Scalar)], limit: usize) -> Option<Vec<Scalar>> {
    let ty = case.inputs[input];
    let mut search = Search::new(case, fixed);
    let is_guarded = !ty.is_float() && search.steps.contains(&input.into());
    let (mut found, mut pending) = (Vec::new(), vec![0..=Scalar::mask(ty.bits)]);
    for _ in 0..CHOICES_PER_VALUE * (limit + usize::from(ty.bits).pow(2)) {
        let Some(range) = pending.pop() else { return Some(found) };
        let (low, high) = (*range.start(), *range.end());
        match if is_guarded { search.holds_within(input, &range) } else { Some(true) } {
            Some(false) => {}
            None if low < high => pending.extend([low.midpoint(high) + 1..=high, low..=low.midpoint(high)]),
            _ if high - low >= (limit - found.len()) as u64 => return None,
            _ => found.extend(range.map(|bits| Scalar::new(ty, bits))),
        }
    }
    None
}

/// The values of each input, if there are at most `limit` combinations of them.
pub(super) fn all_inputs(case: &Case<'_>, mut limit: usize) -> Option<Vec<Vec<Scalar>>> {
    let guarded = case.graph.reachable(case.condition.values());
    let mut order: Vec<usize> = (0..case.inputs.len()).collect();
    // An input that the guard does not mention settles most cases without any search.
    order.sort_by_key(|&input| guarded.contains(&input.into()));
    let mut domains = vec![Vec::new(); order.len()];
    for input in order {
        domains[input] = values(case, input, &[], limit)?;
        limit /= domains[input].len().max(1);
    }
    Some(domains)
}

/// Combination `number` of the inputs' values; `None` past the last.
pub(super) fn numbered(domains: &[Vec<Scalar>], mut number: usize) -> Option<Vec<Scalar>> {
    let next = |values: &Vec<Scalar>| {
        let value = values[number.checked_rem(values.len())?];
        number /= values.len();
        Some(value)
    };
    let sample = domains.iter().map(next).collect::<Option<_>>()?;
    (number == 0).then_some(sample)
}

struct Search<'a> {
    case: &'a Case<'a>,
    /// The nodes that the guard needs, operands first.
    steps: Vec<Value>,
    facts: Vec<Facts>,
}

impl<'a> Search<'a> {
    fn new(case: &'a Case<'a>, fixed: &[(usize, Scalar)]) -> Self {
        let mut facts: Vec<Facts> = case.inputs.iter().map(|&ty| Facts::unknown(ty)).collect();
        facts.resize(case.graph.len(), Facts::unknown(Type::BOOL));
        fixed.iter().for_each(|&(input, value)| facts[input] = Facts::exactly(value));
        Self { case, steps: case.graph.reachable(case.condition.values()), facts }
    }

    /// Whether the guard holds for all values of a range that share their top bits, or for none.
    fn holds_within(&mut self, input: usize, range: &RangeInclusive<u64>) -> Option<bool> {
        let (graph, ty) = (&self.case.graph, self.case.inputs[input]);
        let [low, high] = [range.start(), range.end()].map(|&bits| Facts::exactly(Scalar::new(ty, bits)));
        self.facts[input] = low.join(&high).varying();
        for &step in self.steps.iter().filter(|&&step| graph[step].op != Op::Input) {
            let known = |&arg: &Value| (graph.ty(arg), &self.facts[usize::from(arg)]);
            let operands: SmallVec<[_; 3]> = graph[step].args().iter().map(known).collect();
            let facts = Facts::of(&graph[step], &operands);
            drop(operands);
            self.facts[usize::from(step)] = facts;
        }
        self.decide(&self.case.condition)
    }

    fn decide(&self, condition: &Condition) -> Option<bool> {
        let combine = |parts: &[Condition], decisive: bool| {
            let answers: SmallVec<[_; 4]> = parts.iter().map(|part| self.decide(part)).collect();
            if answers.contains(&Some(decisive)) {
                Some(decisive)
            } else {
                (!answers.contains(&None)).then_some(!decisive)
            }
        };
        let (wanted, property, value) = match condition {
            Condition::All(parts) => return combine(parts, false),
            Condition::Any(parts) => return combine(parts, true),
            Condition::Is(wanted, property, value) => (*wanted, property, *value),
        };
        let (facts, ty) = (&self.facts[usize::from(value)], self.case.graph.ty(value));
        let holds = match property {
            None => facts.truth(),
            Some(_) if ty.is_float() => None,
            Some(Property::PowerOfTwo) if facts.is_power_of_two() => Some(true),
            Some(Property::PowerOfTwo) => {
                (!(0..ty.bits).any(|place| facts.allows(Scalar::new(ty, 1 << place)))).then_some(false)
            }
            Some(Property::NotNegative) => {
                let (low, high) = facts.signed_range();
                (low >= 0 || high < 0).then_some(low >= 0)
            }
            Some(_) => None,
        };
        holds.map(|holds| holds == wanted)
    }
}
