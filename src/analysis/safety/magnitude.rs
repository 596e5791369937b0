//! Operations that regrouping could push out of range or rob of a guard: narrow floats, `+ 1e-6`, magic
//! numbers, and products of extreme constants.

use super::shapes::{factors, magnitudes, mix_ends};
use super::{ROUNDING, Withheld};
use crate::ir::{Builder, Freedoms, Function, Graph, Node, Op, Properties, Value};

/// An added constant up to this size is a guard against zero: the other terms can absorb it and then cancel.
const LARGEST_GUARD: f64 = 1.001e-3;
/// An added constant from this size up absorbs the low bits of a fraction: on purpose, as a magic number, or by
/// accident, once it is merged with a small one.
const LARGE_OFFSET: f64 = 256.0;
/// Factors within this many powers of two from 1 are ordinary, and are not counted towards a product's reach.
const ORDINARY_EXPONENT: u32 = 8;
/// How many powers of two a product's constants and guards may span. Of binary32's 126, that leaves 46 for
/// its ordinary factors, however they are grouped.
const MAX_REACH: u32 = 80;
/// The reach of `1 + exp(x)`, which is huge for ordinary `x`: one such factor may be regrouped, and two may not.
const EXPONENTIAL_REACH: u32 = MAX_REACH / 2 + 1;

/// Withholds regrouping wherever the sizes of the numbers make it unsafe.
pub(super) fn protect(function: &Function, order: &[Value], withheld: &mut Withheld) {
    let graph = &function.graph;
    let mut reaches = vec![0; graph.len()];
    for &value in order {
        let node = &graph[value];
        let reach = if node.ty.is_float() { reach(graph, value, &reaches) } else { 0 };
        reaches[usize::from(value)] = reach;
        if !node.op.has(Properties::MODE) {
            continue;
        }
        let operand_bits = graph.ty(node.args()[0]).bits;
        let is_narrow = node.mode.relaxed || operand_bits == 16 || (node.ty.is_float() && node.ty.bits < operand_bits);
        if is_narrow || reach > MAX_REACH || adds_guard(graph, node) || mixes_extremes(graph, node, &reaches) {
            withheld.add(value, Freedoms::REASSOC);
        }
        if addends(node).iter().flat_map(|&term| magnitudes(graph, term)).any(|size| size >= LARGE_OFFSET) {
            withheld.add(value, ROUNDING);
        }
        if let Some(divisor) = singular_operand(node).filter(|&divisor| adds_uniform(function, divisor)) {
            withheld.add(divisor, Freedoms::REASSOC);
        }
    }
}

fn addends(node: &Node) -> &[Value] {
    match node.op {
        Op::Fadd => node.args(),
        Op::Ffma | Op::Ffmaz => &node.args()[2..],
        _ => &[],
    }
}

/// Whether a node adds a small constant to terms that could swallow it.
fn adds_guard(graph: &Graph, node: &Node) -> bool {
    let is_guard = |term: Value| magnitudes(graph, term).any(|size| size > 0.0 && size <= LARGEST_GUARD);
    addends(node).iter().any(|&term| is_guard(term)) && may_cancel(graph, node)
}

/// Whether a sum's terms could become several of opposite signs. A sum of squares cannot, and nor can the
/// product of two variables, which is every step of a polynomial.
fn may_cancel(graph: &Graph, sum: &Node) -> bool {
    let is_one_term = |node: &Node| match (node.op, factors(node)) {
        (Op::Fdot, [a, b]) => a == b,
        (Op::Fmul | Op::Ffma, pair) => pair.iter().all(|&factor| graph.constants(factor).is_none()),
        _ => false,
    };
    match sum.op {
        Op::Fadd => !sum.args().iter().any(|&term| graph[term].op != Op::Ffma && is_one_term(&graph[term])),
        _ => !is_one_term(sum),
    }
}

/// Whether a node mixes towards or from a value that is far larger or smaller than the other end may be.
fn mixes_extremes(graph: &Graph, node: &Node, reaches: &[u32]) -> bool {
    let is_extreme =
        |end: Value| reaches[usize::from(end)] > 0 || magnitudes(graph, end).any(|size| size >= LARGE_OFFSET);
    mix_ends(graph, node).is_some_and(|ends| ends.into_iter().any(is_extreme))
}

/// The operand that must not be zero.
fn singular_operand(node: &Node) -> Option<Value> {
    matches!(node.op, Op::Fdiv | Op::Frcp | Op::Frsq | Op::Flog | Op::Flog2).then(|| node.args()[node.args().len() - 1])
}

/// Whether a value is a sum whose last term is a parameter of the draw, which may well be a guard.
fn adds_uniform(function: &Function, sum: Value) -> bool {
    let graph = &function.graph;
    let is_parameter = |term: Value| {
        let whole = if graph[term].op == Op::Swizzle { graph[term].args()[0] } else { term };
        let leaf = function.leaf_index(whole).map(|leaf| &function.leaves[leaf]);
        graph.ty(term).is_scalar() && leaf.is_some_and(|leaf| leaf.uniform || leaf.specialized)
    };
    addends(&graph[sum]).iter().any(|&term| is_parameter(term)) && may_cancel(graph, &graph[sum])
}

fn is_exponential(graph: &Graph, value: Value) -> bool {
    matches!(graph[value].op, Op::Fexp | Op::Fexp2)
}

/// How many powers of two the constants and guards among a value's factors span, all together.
fn reach(graph: &Graph, value: Value, reaches: &[u32]) -> u32 {
    let node = &graph[value];
    let of = |value: &Value| reaches[usize::from(*value)];
    // A bound or an added constant matters only where it stands in for zero.
    let as_guard = |arg: &Value| if magnitudes(graph, *arg).any(|size| size > 1.0) { 0 } else { of(arg) };
    let args = node.args();
    let reach = match node.op {
        Op::Const => {
            let exponent = magnitudes(graph, value).find(|size| size.is_normal()).map_or(0, libm::ilogb).unsigned_abs();
            // binary64 has eight times the exponents of binary32.
            let exponent = if node.ty.bits == 64 { exponent / 8 } else { exponent };
            if exponent > ORDINARY_EXPONENT { exponent } else { 0 }
        }
        Op::Fadd if args.iter().any(|&arg| is_exponential(graph, arg)) => EXPONENTIAL_REACH,
        Op::Fadd if args.iter().any(|&arg| graph.constants(arg).is_some()) => {
            args.iter().filter(|&&arg| graph.constants(arg).is_some()).map(as_guard).max().unwrap_or(0)
        }
        // Only a factor of both terms can leave the sum.
        Op::Fadd => args.iter().map(of).min().unwrap_or(0),
        Op::Ffma | Op::Ffmaz => (of(&args[0]) + of(&args[1])).min(of(&args[2])),
        Op::Fmin | Op::Fmax | Op::Bcsel => args.iter().map(as_guard).max().unwrap_or(0),
        Op::Fsqrt | Op::Frsq => of(&args[0]) / 2,
        Op::Fneg | Op::Fabs | Op::Frcp | Op::Flength => of(&args[0]),
        op if op.has(Properties::STRUCTURE) => args.iter().map(of).max().unwrap_or(0),
        _ => {
            // `exp(a) / (exp(a) + exp(c))` is at most 1, and its numerator would overflow beside one more exponential.
            let total = factors(node).iter().map(of).sum();
            let exponentials = factors(node).iter().filter(|&&factor| is_exponential(graph, factor)).count() as u32;
            if total >= EXPONENTIAL_REACH { total + exponentials * (EXPONENTIAL_REACH / 2) } else { total }
        }
    };
    reach.min(2 * MAX_REACH)
}
