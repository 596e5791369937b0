//! The uses that can tell more about a float than its rough size: tests for NaN and infinity, bit casts, hashes,
//! rounding to whole numbers, comparisons that may meet a tie, divisions, and the edge of a root's domain.

use rustc_hash::FxHashMap;

use super::Withheld;
use super::flow::{Flow, Marks, Place};
use super::hazards::{Hazards, is_whole, magnifies};
use super::shapes::magnitudes;
use crate::ir::{Builder, Definition, Freedoms, Function, Graph, InstKind, Node, Op, Slot, Value};

/// The sinks among the nodes in `order` and among `slots`, of function `index`.
pub(super) fn find(
    flow: &Flow<'_>,
    index: usize,
    slots: &[Slot],
    order: &[Value],
    withheld: &mut Withheld,
) -> Vec<(Place, Marks)> {
    let function = &flow.shader.functions[index];
    let graph = &function.graph;
    let mut sinks = Vec::new();
    let mut sink = |values: &[Value], hazards: Hazards| {
        sinks.extend(values.iter().map(|&value| (Place::Value(index, value), hazards.in_every_lane())));
    };
    for &slot in slots {
        if matches!(slot, Slot::Inst(block, at, _) if function[block].insts[at as usize].kind == InstKind::Inspect) {
            sink(&[function[slot]], Hazards::BITS);
        }
    }
    let mut comparisons = Vec::new();
    for &value in order {
        let node = &graph[value];
        let args = node.args();
        match node.op {
            Op::Bitcast if !node.ty.is_float() => sink(args, Hazards::BITS),
            Op::Ffract | Op::Fmodf => sink(args, Hazards::MAGNIFIED),
            Op::Fmod | Op::Frem => sink(&[value], Hazards::MAGNIFIED),
            Op::Fsin | Op::Fcos | Op::Ftan if magnifies(graph, &graph[args[0]]) => sink(args, Hazards::MAGNIFIED),
            Op::Fsqrt | Op::Frsq | Op::Flog | Op::Flog2 | Op::Fpow | Op::Fsign => sink(&args[..1], Hazards::SIGN),
            Op::Fdiv | Op::Frcp => sink(&args[args.len() - 1..], Hazards::DIVISOR),
            op if op == Op::Fstep || op.plain_comparison().is_some() => comparisons.push(value),
            // `!(x > 0.0)` in place of `x <= 0.0` is how a guard is made to catch NaN too.
            Op::Inot => withheld.add(args[0], Freedoms::NNAN),
            op if is_whole(op) => sink(args, Hazards::STEP),
            _ => {}
        }
    }
    if comparisons.is_empty() {
        return sinks;
    }
    let grains = grains(function, flow.definitions(index), order);
    let mut outcomes: FxHashMap<[Value; 2], u8> = FxHashMap::default();
    for &value in &comparisons {
        let (pair, outcome) = outcome(&graph[value]);
        *outcomes.entry(pair).or_default() |= outcome;
    }
    for value in comparisons {
        let node = &graph[value];
        let args = node.args();
        let is_equality = matches!(node.op.plain_comparison(), Some(Op::Feq | Op::Fneu));
        let against_zero = args.iter().any(|&arg| is_zero(graph, arg));
        if outcomes[&outcome(node).0] == LESS | EQUAL | GREATER || tests_class(graph, args) {
            withheld.add(value, Freedoms::all());
            sink(args, Hazards::BITS);
        } else if is_equality && against_zero {
            sink(args, Hazards::ZERO);
        } else if is_equality || args.iter().map(|&arg| grains[usize::from(arg)]).max() == Some(Grain::Counted) {
            sink(args, Hazards::STEP);
        } else if against_zero {
            sink(args, Hazards::SIGN);
        }
    }
    sinks
}

const LESS: u8 = 1;
const EQUAL: u8 = 2;
const GREATER: u8 = 4;

/// The operands of a comparison, and the orders of them that it asks about. Code that asks about all three
/// expects a fourth answer: `!(x < 0.0 || x > 0.0 || x == 0.0)` is a test for NaN.
fn outcome(node: &Node) -> ([Value; 2], u8) {
    let [left, right] = [node.args()[0], node.args()[1]];
    let (pair, less, greater) =
        if left < right { ([left, right], LESS, GREATER) } else { ([right, left], GREATER, LESS) };
    let asked = match node.op.plain_comparison() {
        Some(Op::Flt) => less,
        Some(Op::Fge) => greater | EQUAL,
        Some(Op::Feq | Op::Fneu) => EQUAL,
        _ => 0,
    };
    (pair, asked)
}

/// Whether a comparison of these has one answer for all ordinary values: `x != x`, `x * 0.0 == 0.0`,
/// `x - x == 0.0`, `x == 2.0 * x`, `x + 1.0 == x`, `abs(x) < 3.4e38`.
fn tests_class(graph: &Graph, args: &[Value]) -> bool {
    [(args[0], args[1]), (args[1], args[0])].into_iter().any(|(side, other)| {
        let node = &graph[side];
        let largest = match node.ty.bits {
            16 => 6e4,
            32 => 1e37,
            _ => 1e307,
        };
        let is_constant = |value: Value| graph.constants(value).is_some();
        let negates = |a: Value, b: Value| graph[a].op == Op::Fneg && graph[a].args() == [b];
        let is_blind = match (node.op, node.args()) {
            (Op::Fmul, &[a, b]) if is_zero(graph, a) || is_zero(graph, b) => true,
            (Op::Fadd, &[a, b]) if negates(a, b) || negates(b, a) => true,
            (Op::Fadd | Op::Fmul, &[a, b]) => (a == other && is_constant(b)) || (b == other && is_constant(a)),
            _ => false,
        };
        side == other || is_blind || magnitudes(graph, side).any(|size| size.is_nan() || size >= largest)
    })
}

fn is_zero(graph: &Graph, value: Value) -> bool {
    graph.constants(value).is_some_and(|lanes| lanes.iter().all(|lane| lane.float() == 0.0))
}

/// What a float is made from. Two that are counted, as in `float(i) / 3.0 < 1.0`, meet ties all the time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Grain {
    /// Constants and uniforms.
    Fixed,
    /// Whole numbers and loop counters too.
    Counted,
    /// Anything.
    Continuous,
}

fn grains(function: &Function, definitions: &[Definition], order: &[Value]) -> Vec<Grain> {
    let mut grains = vec![Grain::Counted; function.graph.len()];
    // A phi's back edges come after it. The first round takes them as counted, and the second corrects that.
    for &value in order.iter().chain(order) {
        let node = &function.graph[value];
        let of = |value: Value| grains[usize::from(value)];
        grains[usize::from(value)] = match function.leaf_index(value).map(|leaf| (leaf, definitions[leaf])) {
            _ if node.op == Op::Const => Grain::Fixed,
            _ if !node.ty.is_float() || is_whole(node.op) => Grain::Counted,
            Some((_, Definition::Phi(block, at))) => {
                function[block].phis[at as usize].incoming.iter().map(|edge| of(edge.1)).fold(Grain::Counted, Ord::max)
            }
            Some((leaf, _)) if function.leaves[leaf].uniform || function.leaves[leaf].specialized => Grain::Fixed,
            _ if matches!(node.op, Op::Fsin | Op::Fcos | Op::Bitcast) => Grain::Continuous,
            _ => node.args().iter().map(|&arg| of(arg)).max().unwrap_or(Grain::Continuous),
        };
    }
    grains
}
