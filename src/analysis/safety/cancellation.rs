//! Sums that cancel on purpose: `(x + big) - big` rounds, `c - (c - a)` splits a float, `(a + b) - a` and
//! `fma(a, b, -(a * b))` recover an error, and `x - n * high - n * low` reduces an angle.

use smallvec::SmallVec;

use super::shapes::{factors, magnitudes};
use super::{ROUNDING, Withheld};
use crate::ir::{Builder, Graph, Op, Properties, Value};

/// How many terms of one sum are compared. The terms that cancel in the known algorithms are at most three
/// additions apart, and the bound keeps the pass linear.
const MAX_TERMS: usize = 12;
/// How many operations after a cancellation still handle its error term. Dekker's product needs five.
const ERROR_TERM_REACH: u8 = 6;
/// The low part of a constant that is split in two is at most this much of the high part.
const LOW_PART: f64 = 1.0 / 256.0;

/// One term of a sum, or an inner sum of it.
#[derive(Clone, Copy)]
struct Term {
    /// A value, or the factors of a product.
    parts: (Value, Option<Value>),
    /// The node that computes it.
    value: Value,
    negative: bool,
    /// The index of the sum that holds it.
    parent: usize,
}

impl Term {
    fn is_product(&self) -> bool {
        self.parts.1.is_some()
    }
}

/// Keeps cancelling sums as they are written, and the arithmetic on their results.
pub(super) fn protect(graph: &Graph, order: &[Value], withheld: &mut Withheld) {
    let mut reach = vec![0u8; graph.len()];
    for &value in order.iter().filter(|&&value| graph[value].ty.is_float()) {
        let node = &graph[value];
        let inherited = node.args().iter().map(|&arg| reach[usize::from(arg)]).max().unwrap_or(0);
        let is_sum = matches!(node.op, Op::Fadd | Op::Ffma);
        if inherited > 0 && (is_sum || node.op == Op::Fmul) {
            withheld.add(value, ROUNDING);
            reach[usize::from(value)] = inherited - 1;
        } else if node.op == Op::Fneg || node.op.has(Properties::STRUCTURE) {
            reach[usize::from(value)] = inherited;
        }
        if is_sum && protect_sum(graph, value, withheld) {
            reach[usize::from(value)] = ERROR_TERM_REACH;
        }
    }
}

/// Protects the additions between any two terms that cancel. True if the result may be an error term.
fn protect_sum(graph: &Graph, sum: Value, withheld: &mut Withheld) -> bool {
    let terms = terms(graph, sum);
    let mut is_error_term = false;
    for (index, a) in terms.iter().enumerate().skip(1) {
        for b in &terms[index + 1..] {
            let cancel = a.parts == b.parts && a.negative != b.negative;
            if cancel || opposite_constants(graph, a, b) || split_constant(graph, a, b) {
                is_error_term |= cancel && graph.constants(a.value).is_none();
                for mut term in [a, b] {
                    if term.is_product() {
                        withheld.add(term.value, ROUNDING);
                    }
                    while term.value != sum {
                        term = &terms[term.parent];
                        withheld.add(term.value, ROUNDING);
                    }
                }
            }
        }
    }
    is_error_term
}

/// The sum itself, then its terms, nearest first.
fn terms(graph: &Graph, sum: Value) -> SmallVec<[Term; MAX_TERMS + 2]> {
    let product = |args: &[Value]| {
        let ((a, a_negative), (b, b_negative)) = (unsigned(graph, args[0]), unsigned(graph, args[1]));
        ((a.min(b), Some(a.max(b))), a_negative != b_negative)
    };
    let mut terms = SmallVec::new();
    terms.push(Term { parts: (sum, None), value: sum, negative: false, parent: 0 });
    let mut parent = 0;
    while parent < terms.len() && terms.len() <= MAX_TERMS {
        let Term { parts, value, negative, .. } = terms[parent];
        let node = &graph[value];
        let addends = match node.op {
            Op::Fadd => node.args(),
            Op::Ffma if parts.1.is_none() => {
                let (parts, flipped) = product(node.args());
                terms.push(Term { parts, value, negative: negative != flipped, parent });
                &node.args()[2..]
            }
            _ => &[],
        };
        for &addend in addends {
            let (value, negated) = unsigned(graph, addend);
            let (parts, flipped) =
                if graph[value].op == Op::Fmul { product(graph[value].args()) } else { ((value, None), false) };
            terms.push(Term { parts, value, negative: negative ^ negated ^ flipped, parent });
        }
        parent += 1;
    }
    terms
}

/// A value without its negation, and whether it had one.
fn unsigned(graph: &Graph, value: Value) -> (Value, bool) {
    let node = &graph[value];
    if node.op == Op::Fneg { (node.args()[0], true) } else { (value, false) }
}

/// Whether two terms are constants that add up to zero in some lane.
fn opposite_constants(graph: &Graph, a: &Term, b: &Term) -> bool {
    let Some((left, right)) = graph.constants(a.value).and_then(|left| Some((left, graph.constants(b.value)?))) else {
        return false;
    };
    let sign = if a.negative == b.negative { -1.0 } else { 1.0 };
    let mut lanes = left.iter().cycle().zip(right.iter().cycle()).take(left.len().max(right.len()));
    lanes.any(|(left, right)| left.float() != 0.0 && left.float() == sign * right.float())
}

/// Whether two terms are one value times the high and the low part of a constant.
fn split_constant(graph: &Graph, a: &Term, b: &Term) -> bool {
    let scaled = |term: &Term| {
        let &[x, y] = factors(&graph[term.value]).first_chunk().filter(|_| term.is_product())?;
        let (scale, other) = [(x, y), (y, x)].into_iter().find_map(|(x, y)| Some((magnitudes(graph, x).next()?, y)))?;
        Some((scale, unsigned(graph, other).0))
    };
    scaled(a).zip(scaled(b)).is_some_and(|((a, x), (b, y))| x == y && a.min(b) > 0.0 && a.min(b) <= a.max(b) * LOW_PART)
}
