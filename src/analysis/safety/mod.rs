//! What must not be rewritten freely: the code behind `Position` and `Invariant` outputs, and floats whose
//! freedoms are allowed but unsafe.
//!
//! ```text
//! before:  fract(sin(a * b * c) * 43758.5) + d * e * f     every operation may be regrouped
//! after:   the same operations, and only `+ d * e * f` may
//! ```
//!
//! [`separate_position`] gives the position its own phis where it needs them, [`partition`] splits the skeleton's
//! operands, and [`protect`] then narrows each node's usable freedoms.

mod cancellation;
mod control;
mod flow;
mod grouping;
mod hazards;
mod magnitude;
mod separate;
mod shapes;
mod sinks;
mod slices;

pub use separate::separate_position;
pub use slices::{Partition, partition};

use crate::ir::{Builder, Freedoms, Function, Properties, Shader, Slot, Value};
use flow::{Flow, Place, Reached};
use hazards::{Hazards, Reach};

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
    let Analysis { twins, for_position, for_rest, .. } = Analysis::new(shader, partitions);
    for (index, (function, part)) in shader.functions.iter_mut().zip(partitions).enumerate() {
        for (slots, withheld) in [(&part.position, &for_position[index]), (&part.rest, &for_rest[index])] {
            withhold(function, slots, |value| withheld.of(twins[index][usize::from(value)]));
        }
    }
}

/// What each value must do without, by function.
struct Analysis {
    /// A guard may be spelled `eps * eps`, so the checks look at a copy whose constants are folded. This is each value's
    /// counterpart there.
    twins: Vec<Vec<Value>>,
    for_position: Vec<Withheld>,
    for_rest: Vec<Withheld>,
    /// All that flows into a sensitive use.
    watched: Reached,
}

impl Analysis {
    fn new(shader: &Shader, partitions: &[Partition]) -> Self {
        let mut folded = shader.clone();
        let twins = folded.functions.iter_mut().map(fold_constants).collect();
        let flow = Flow::new(&folded);
        let positions = partitions.iter().map(|part| part.position.clone());
        let everything = partitions.iter().map(|part| [&part.invariant[..], &part.position, &part.rest].concat());
        let (for_position, _) = unsafe_freedoms(&flow, positions, Reach::UpToMemory);
        let (for_rest, watched) = unsafe_freedoms(&flow, everything, Reach::Everywhere);
        Self { twins, for_position, for_rest, watched }
    }

    /// Whether the position may use a freedom at this value that other outputs may not.
    fn is_stricter_for_rest(&self, function: usize, value: Value) -> bool {
        let twin = self.twins[function][usize::from(value)];
        !self.for_position[function].of(twin).contains(self.for_rest[function].of(twin))
    }

    /// Whether some use can see a value's last bits wherever it lies, and not only at a tie.
    fn shows_last_bits(&self, function: usize, value: Value) -> bool {
        let marks = self.watched.get(&Place::Value(function, self.twins[function][usize::from(value)]));
        marks.is_some_and(|marks| marks & (Hazards::BITS | Hazards::CHOICE | Hazards::MAGNIFIED).in_every_lane() != 0)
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

/// For each function, what the code behind its `slots` must do without; and all that flows into a sensitive use.
fn unsafe_freedoms(flow: &Flow<'_>, slots: impl Iterator<Item = Vec<Slot>>, reach: Reach) -> (Vec<Withheld>, Reached) {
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
    let watched = hazards::spread(flow, sinks, reach, &mut all);
    (all, watched)
}

/// The freedoms that each value of one function loses.
struct Withheld(Vec<Freedoms>);

impl Withheld {
    fn of(&self, value: Value) -> Freedoms {
        self.0[usize::from(value)]
    }

    fn add(&mut self, value: Value, freedoms: Freedoms) {
        self.0[usize::from(value)] |= freedoms;
    }
}
