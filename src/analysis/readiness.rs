//! From which block on each value can be computed.

use crate::ir::{BlockId, Function, Value};

/// By value, the last block that defines or guards a part of it. Blocks are in order, so that is the first in which it
/// can be computed, and a value belongs to a construct if that block does.
pub struct Readiness(Vec<BlockId>);

impl Readiness {
    pub fn of(function: &Function) -> Self {
        let (definitions, mut blocks) = (function.definitions(), Vec::with_capacity(function.graph.len()));
        for value in (0..function.graph.len()).map(Value::from) {
            let operands = function.graph[value].args().iter().map(|&arg| blocks[usize::from(arg)]);
            let block = operands.fold(function.earliest(value, &definitions).block, BlockId::max);
            blocks.push(block);
        }
        Self(blocks)
    }

    /// Whether a value needs something that comes after `block`. One that is newer than this analysis may.
    pub fn is_after(&self, value: Value, block: BlockId) -> bool {
        self.0.get(usize::from(value)).is_none_or(|&ready| ready > block)
    }
}
