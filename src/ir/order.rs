//! Other orders for the steps of a block. A driver's scheduler starts from the order that it is given.
//!
//! ```text
//! source:         a = load;  x = a * 2;  b = load;  y = b * 3
//! breadth first:  a = load;  b = load;  x = a * 2;  y = b * 3
//! ```

use rustc_hash::FxHashMap;

use super::{Block, Graph, InstKind, Step, Value, noise};

/// In a shuffled order, how many others a step may let pass.
const MAX_DELAY: u64 = 16;

/// The order of whatever in a block has no effect, and reads nothing that the shader writes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    /// As the source had it.
    #[default]
    Source,
    /// Each step as soon as its operands are there.
    BreadthFirst,
    /// At random, by this seed.
    Shuffled(u64),
}

impl Order {
    /// Reorders the steps of `block`. None passes an instruction that has a fixed place.
    pub(super) fn apply(self, graph: &Graph, block: &Block, steps: &mut [Step]) {
        let is_fixed = |step: &Step| match *step {
            Step::Inst(index) => !block.insts[index as usize].removable || block.insts[index as usize].reads.is_some(),
            Step::Value(_) => false,
        };
        if self != Self::Source {
            steps.split_mut(is_fixed).for_each(|run| self.sort(graph, block, run));
        }
    }

    /// No step's time is before those of its operands, so a stable sort keeps it after them.
    fn sort(self, graph: &Graph, block: &Block, steps: &mut [Step]) {
        let mut times = FxHashMap::<Value, u64>::default();
        let mut timed = Vec::with_capacity(steps.len());
        for (&step, number) in steps.iter().zip(0..) {
            let (operands, result, is_free) = match step {
                Step::Value(value) => (graph[value].args(), Some(value), false),
                Step::Inst(index) => {
                    let inst = &block.insts[index as usize];
                    (&inst.args[..], inst.result, inst.kind == InstKind::Free)
                }
            };
            let delay = if let Self::Shuffled(seed) = self { noise(seed, number) % MAX_DELAY } else { 1 };
            let ready = operands.iter().filter_map(|operand| times.get(operand).copied()).max().unwrap_or(0);
            let time = if is_free { ready } else { ready + delay };
            times.extend(result.map(|result| (result, time)));
            timed.push((time, step));
        }
        timed.sort_by_key(|&(time, _)| time);
        steps.iter_mut().zip(timed).for_each(|(step, timed)| *step = timed.1);
    }
}
