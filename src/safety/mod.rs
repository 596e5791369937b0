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
mod shapes;
mod sinks;
mod slices;

pub use slices::{Partition, partition};

use crate::ir::{Builder, Freedoms, Function, Properties, Shader, Slot, Value};
use flow::Flow;

/// The freedoms that change how a result is rounded.
const ROUNDING: Freedoms = Freedoms::REASSOC.union(Freedoms::CONTRACT);

/// Withholds the freedoms that are unsafe to use, or all of them if `exact`.
///
/// `partitions` is the shader's [`partition`]. What feeds `Position` is judged by its own slice alone, and the
/// rest by the whole shader, so a node that both use may become two. `Invariant` operands are left as they are.
pub fn protect(shader: &mut Shader, partitions: &[Partition], exact: bool) {
    if exact {
        for (function, part) in shader.functions.iter_mut().zip(partitions) {
            withhold(function, &[&part.position[..], &part.rest].concat(), |_| Freedoms::all());
        }
        return;
    }
    // A guard may be spelled `eps * eps`, so the checks look at a copy whose constants are folded.
    let mut folded = shader.clone();
    let twins: Vec<Vec<Value>> = folded.functions.iter_mut().map(fold_constants).collect();
    let flow = Flow::new(&folded);
    let for_position = unsafe_freedoms(&flow, partitions.iter().map(|part| part.position.clone()));
    let everything = partitions.iter().map(|part| [&part.invariant[..], &part.position, &part.rest].concat());
    let for_rest = unsafe_freedoms(&flow, everything);
    for (index, (function, part)) in shader.functions.iter_mut().zip(partitions).enumerate() {
        for (slots, withheld) in [(&part.position, &for_position[index]), (&part.rest, &for_rest[index])] {
            withhold(function, slots, |value| withheld.0[usize::from(twins[index][usize::from(value)])]);
        }
    }
}

/// Rebuilds the code behind `slots` without the freedoms that `lost` names for each value.
fn withhold(function: &mut Function, slots: &[Slot], lost: impl Fn(Value) -> Freedoms) {
    if slots.is_empty() {
        return;
    }
    function.rewrite(slots, |graph, old, mut node| {
        if node.op.has(Properties::MODE) {
            node.mode = node.mode.withholding(lost(old));
        }
        if node == graph[old] { old } else { graph.intern(node) }
    });
}

/// Computes all arithmetic on constants, and returns the renaming.
fn fold_constants(function: &mut Function) -> Vec<Value> {
    function.rewrite(&function.slots(), |graph, old, node| {
        let folded = if node.op.has(Properties::STRUCTURE) { None } else { graph.constant_fold(&node) };
        folded.unwrap_or_else(|| if node == graph[old] { old } else { graph.add(node) })
    })
}

/// For each function, what the code behind its `slots` must do without.
fn unsafe_freedoms(flow: &Flow<'_>, slots: impl Iterator<Item = Vec<Slot>>) -> Vec<Withheld> {
    let mut sinks = Vec::new();
    let mut all = Vec::new();
    for (index, (function, slots)) in flow.shader.functions.iter().zip(slots).enumerate() {
        let order = function.graph.reachable(function.values(&slots));
        let mut withheld = Withheld(vec![Freedoms::empty(); function.graph.len()]);
        cancellation::protect(&function.graph, &order, &mut withheld);
        magnitude::protect(function, &order, &mut withheld);
        grouping::protect(&function.graph, &order, &mut withheld);
        sinks.extend(sinks::find(flow, index, &slots, &order, &mut withheld));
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
}
