//! Small patterns that several checks look for.

use crate::ir::{Builder, Graph, Node, Op, Value};

/// The magnitudes of a float constant's lanes, or of the constant lanes of a vector.
pub(super) fn magnitudes(graph: &Graph, value: Value) -> impl Iterator<Item = f64> {
    let value = graph.unsplat(value);
    let lanes = if graph[value].op == Op::Vec { graph[value].args() } else { &[] };
    let constants = lanes.iter().copied().chain([value]).filter_map(|lane| graph[lane].constant());
    constants.filter(|constant| constant.ty.is_float()).map(|constant| constant.float().abs())
}

/// The operands that a node multiplies together, or divides.
pub(super) fn factors(node: &Node) -> &[Value] {
    use Op::{Fdiv, Fdot, Ffma, Ffmaz, Fmatmul, Fmul, Fmulz};
    if matches!(node.op, Fmul | Fmulz | Ffma | Ffmaz | Fdiv | Fdot | Fmatmul) { &node.args()[..2] } else { &[] }
}

/// `a` and `b` of `mix(a, b, t)`, or of `a * (1 - t) + b * t`. Respelled as `a + t * (b - a)`, it loses the low bits
/// of a `b` that is much smaller than `a`.
pub(super) fn mix_ends(graph: &Graph, node: &Node) -> Option<[Value; 2]> {
    let both_ways = |node: &Node, op: Op| match *node.args() {
        [x, y] if node.op == op => [Some((x, y)), Some((y, x))].into_iter().flatten(),
        _ => [None, None].into_iter().flatten(),
    };
    let is_complement = |rest: Value, t: Value| {
        both_ways(&graph[rest], Op::Fadd).any(|(one, minus)| {
            magnitudes(graph, one).eq([1.0]) && graph[minus].op == Op::Fneg && graph[minus].args() == [t]
        })
    };
    if node.op == Op::Flrp {
        return node.args().first_chunk().copied();
    }
    both_ways(node, Op::Fadd).find_map(|(from, to)| {
        both_ways(&graph[from], Op::Fmul).find_map(|(a, rest)| {
            both_ways(&graph[to], Op::Fmul).find(|&(_, t)| is_complement(rest, t)).map(|(b, _)| [a, b])
        })
    })
}
