//! What must not be rewritten freely: the code behind `Position` and `Invariant` outputs, and floats whose
//! freedoms are allowed but unsafe.
//!
//! ```text
//! before:  fract(sin(a * b * c) * 43758.5) + d * e * f     every operation may be regrouped
//! after:   the same operations, and only `+ d * e * f` may
//! ```
//!
//! [`partition`] splits the skeleton's operands; [`protect`] then narrows each node's usable freedoms.

mod cancellation;
mod control;
mod flow;
mod grouping;
mod hazards;
mod magnitude;
mod sinks;
mod slices;

pub use slices::{Partition, partition};

use crate::ir::{Builder, Freedoms, Function, Graph, Node, Op, Properties, Shader, Slot, Value};
use flow::Flow;

/// The freedoms that change how a result is rounded.
const ROUNDING: Freedoms = Freedoms::REASSOC.union(Freedoms::CONTRACT);

/// Withholds the freedoms that are unsafe to use, or all of them if `exact`.
///
/// `partitions` is the shader's [`partition`]. What feeds `Position` is judged by its own slice alone, and the
/// rest by the whole shader, so a node that both use may become two. `Invariant` operands are left as they are.
pub fn protect(shader: &mut Shader, partitions: &[Partition], exact: bool) {
    let position: Vec<Vec<Slot>> = partitions.iter().map(|part| part.position.clone()).collect();
    let everything: Vec<Vec<Slot>> =
        partitions.iter().map(|part| [&part.invariant[..], &part.position, &part.rest].concat()).collect();
    let flow = Flow::new(shader);
    let [for_position, for_rest] = [position, everything].map(|slots| {
        let all = |function: &Function| Withheld(vec![Freedoms::all(); function.graph.len()]);
        if exact { shader.functions.iter().map(all).collect() } else { unsafe_freedoms(&flow, &slots) }
    });
    for (index, (function, part)) in shader.functions.iter_mut().zip(partitions).enumerate() {
        for_position[index].apply(function, &part.position);
        for_rest[index].apply(function, &part.rest);
    }
}

/// For each function, what the code behind its `slots` must do without.
fn unsafe_freedoms(flow: &Flow<'_>, slots: &[Vec<Slot>]) -> Vec<Withheld> {
    let mut sinks = Vec::new();
    let mut all = Vec::new();
    for (index, (function, slots)) in flow.shader.functions.iter().zip(slots).enumerate() {
        let order = function.graph.reachable(slots.iter().map(|&slot| function[slot]));
        let mut withheld = Withheld(vec![Freedoms::empty(); function.graph.len()]);
        cancellation::protect(&function.graph, &order, &mut withheld);
        magnitude::protect(function, &order, &mut withheld);
        grouping::protect(&function.graph, &order, &mut withheld);
        sinks.extend(sinks::find(flow, index, slots, &order, &mut withheld));
        all.push(withheld);
    }
    hazards::spread(flow, sinks, &mut all);
    all
}

/// The freedoms that each value of one function loses.
struct Withheld(Vec<Freedoms>);

impl Withheld {
    fn add(&mut self, value: Value, freedoms: Freedoms) {
        self.0[usize::from(value)] |= freedoms;
    }

    fn apply(&self, function: &mut Function, slots: &[Slot]) {
        if slots.is_empty() || self.0.iter().all(Freedoms::is_empty) {
            return;
        }
        let roots: Vec<Value> = slots.iter().map(|&slot| function[slot]).collect();
        let renamed = function.graph.rewrite(roots, |graph, old, mut node| {
            if node.op.has(Properties::MODE) {
                node.mode = node.mode.withholding(self.0[usize::from(old)]);
            }
            graph.intern(node)
        });
        function.rename(slots, &renamed);
    }
}

/// The magnitudes of a float constant's lanes, or of the constant lanes of a vector. Signs are looked through.
fn magnitudes(graph: &Graph, value: Value) -> impl Iterator<Item = f64> {
    let negated = |value: Value| if graph[value].op == Op::Fneg { graph[value].args()[0] } else { value };
    let value = graph.unsplat(negated(value));
    let node = &graph[value];
    let lanes = if node.op == Op::Vec { node.args() } else { &[] };
    let constants = lanes.iter().copied().chain([value]).filter_map(move |lane| graph[negated(lane)].constant());
    constants.filter(|constant| constant.ty.is_float()).map(|constant| constant.float().abs())
}

/// The operands that a node multiplies together, or divides.
fn factors(node: &Node) -> &[Value] {
    use Op::{Fdiv, Fdot, Ffma, Ffmaz, Fmatmul, Fmul, Fmulz};
    if matches!(node.op, Fmul | Fmulz | Ffma | Ffmaz | Fdiv | Fdot | Fmatmul) { &node.args()[..2] } else { &[] }
}
