//! Splitting a shader's operands by the outputs that they feed.

use super::flow::{Flow, Place};
use crate::ir::{Memory, Shader, Slot};

/// The live operands of one function. Each is in exactly one list.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Partition {
    /// What feeds an `Invariant` output, and so stays as it is.
    pub invariant: Vec<Slot>,
    /// What else feeds `Position`, in an order that unrelated code does not change.
    pub position: Vec<Slot>,
    /// All others, in [`Function::slots`](crate::ir::Function::slots) order.
    pub rest: Vec<Slot>,
}

/// One partition for each function.
pub fn partition(shader: &Shader) -> Vec<Partition> {
    let flow = Flow::new(shader);
    let [invariant, position] = [Memory::INVARIANT, Memory::POSITION]
        .map(|output| flow.walk(vec![(Place::Memory(output), 1)], |_, marks, _, _| marks));
    let mut partitions = vec![Partition::default(); shader.functions.len()];
    for place in position.keys().filter(|&place| !invariant.contains_key(place)) {
        if let Place::Slot(index, slot) = *place {
            partitions[index].position.push(slot);
        }
    }
    for (index, (function, part)) in shader.functions.iter().zip(&mut partitions).enumerate() {
        for slot in function.live_slots(flow.definitions(index)).0 {
            let place = Place::Slot(index, slot);
            if invariant.contains_key(&place) {
                part.invariant.push(slot);
            } else if !position.contains_key(&place) {
                part.rest.push(slot);
            }
        }
    }
    partitions
}
