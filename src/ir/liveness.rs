//! Which operands and values anything needs.

use super::{Definition, Function, Inst, Slot, Value};

impl Function {
    /// The operands that an effect or a branch needs, in [`Function::slots`] order; and, by index, the
    /// values that they need.
    pub fn live_slots(&self, definitions: &[Definition]) -> (Vec<Slot>, Vec<bool>) {
        let mut live = vec![false; self.graph.len()];
        let mut pending: Vec<Value> = Vec::new();
        for block in &self.blocks {
            pending.extend(block.insts.iter().filter(|inst| !inst.removable).flat_map(|inst| &inst.args));
            pending.extend(block.terminator.args());
        }
        while let Some(value) = pending.pop() {
            if std::mem::replace(&mut live[usize::from(value)], true) {
                continue;
            }
            match self.leaf_index(value).map(|leaf| definitions[leaf]) {
                Some(Definition::Inst(block, index)) => pending.extend(&self[block].insts[index as usize].args),
                Some(Definition::Phi(block, index)) => {
                    pending.extend(self[block].phis[index as usize].incoming.iter().map(|edge| edge.1));
                }
                _ => pending.extend(self.graph[value].args()),
            }
        }
        let mut slots = self.slots();
        slots.retain(|&slot| match slot {
            Slot::Phi(block, index, _) => live[usize::from(self[block].phis[index as usize].result)],
            Slot::Inst(block, index, _) => self[block].insts[index as usize].is_needed(&live),
            Slot::Terminator(..) => true,
        });
        (slots, live)
    }
}

impl Inst {
    /// Whether it has an effect, or a result that is `live`.
    pub(crate) fn is_needed(&self, live: &[bool]) -> bool {
        !self.removable || self.result.is_some_and(|result| live[usize::from(result)])
    }
}
