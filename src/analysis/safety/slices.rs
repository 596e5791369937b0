//! Splitting a shader's operands by the outputs that they feed.
//!
//! Which operands are the position's must follow from its own code. So its slice ends where it loads from memory that
//! the shader can write: unrelated code may store there too, and whether it does must not matter. All that may flow
//! into that memory stays as it is.

use super::flow::{Flow, Marks, Place, Reached};
use crate::ir::{Memory, Shader, Slot};

/// The live operands of one function. Each is in exactly one list.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Partition {
    /// What stays as it is: what feeds an `Invariant` output, or may reach `Position` through memory or a call.
    pub invariant: Vec<Slot>,
    /// What feeds `Position` directly, in an order that unrelated code does not change.
    pub position: Vec<Slot>,
    /// All others, in [`Function::slots`](crate::ir::Function::slots) order.
    pub rest: Vec<Slot>,
}

/// One partition for each function. An operand that `Position` shares with what stays as it is counts as the
/// position's, so call [`separate_position`](super::separate_position) first.
pub fn partition(shader: &Shader) -> Vec<Partition> {
    let flow = Flow::new(shader);
    Slices::new(&flow).partitions(&flow)
}

/// The places behind `Position`, and behind what stays as it is. They may overlap.
pub(super) struct Slices {
    pub position: Reached,
    invariant: Reached,
}

/// Why a place stays as it is.
const FEEDS_INVARIANT: Marks = 1;
const FEEDS_MEMORY: Marks = 2;

impl Slices {
    pub fn new(flow: &Flow<'_>) -> Self {
        let output = Place::Memory(Memory::POSITION);
        let is_end = |place: Place| matches!(place, Place::Memory(_)) && place != output;
        let position = flow.walk(vec![(output, 1)], |place, marks, _, _| if is_end(place) { 0 } else { marks });
        let ends = position.keys().copied().filter(|&place| is_end(place));
        let seeds =
            ends.map(|end| (end, FEEDS_MEMORY)).chain([(Place::Memory(Memory::INVARIANT), FEEDS_INVARIANT)]).collect();
        // Of a branch or an effect there is only one, and the position has decided it.
        let is_decided = |place: Place| position.contains_key(&place) && flow.is_unique(place);
        let invariant = flow.walk(seeds, |_, marks, _, source| if is_decided(source) { 0 } else { marks });
        Self { position, invariant }
    }

    pub fn feeds_invariant_output(&self, place: Place) -> bool {
        self.invariant.get(&place).is_some_and(|marks| marks & FEEDS_INVARIANT != 0)
    }

    pub fn partitions(&self, flow: &Flow<'_>) -> Vec<Partition> {
        let mut partitions = vec![Partition::default(); flow.shader.functions.len()];
        for place in self.position.keys() {
            if let Place::Slot(index, slot) = *place {
                partitions[index].position.push(slot);
            }
        }
        for (index, (function, part)) in flow.shader.functions.iter().zip(&mut partitions).enumerate() {
            for slot in function.live_slots(flow.definitions(index)).0 {
                match Place::Slot(index, slot) {
                    place if self.position.contains_key(&place) => {}
                    place if self.invariant.contains_key(&place) => part.invariant.push(slot),
                    _ => part.rest.push(slot),
                }
            }
        }
        partitions
    }
}
