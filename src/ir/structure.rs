//! How a function's branches, switches and loops nest.

use super::{BlockId, Function, Terminator, reverse_postorder};

/// The constructs around each block. A construct is its header and what follows, up to its merge block.
#[derive(Clone, Debug)]
pub struct Structure {
    /// The blocks that run or that a construct names, as in the source: each construct is in one piece.
    pub order: Vec<BlockId>,
    blocks: Vec<Nest>,
    depth: usize,
}

#[derive(Clone, Copy, Debug, Default)]
struct Nest {
    rank: usize,
    header: Option<BlockId>,
    depth: usize,
    is_continuing: bool,
    is_named: bool,
}

impl Structure {
    /// Analyses a function whose unreachable blocks lead nowhere.
    pub fn of(function: &Function) -> Self {
        let order = reverse_postorder(function.blocks.len(), |id| {
            let block = &function[id];
            let mut targets = block.terminator.successors();
            if let Terminator::Switch { .. } = block.terminator {
                targets.rotate_right(1);
            }
            targets.into_iter().chain(block.latch()).chain(block.merge_block())
        });
        let mut blocks = vec![Nest::default(); function.blocks.len()];
        order.iter().zip(0..).for_each(|(block, rank)| blocks[block.index()].rank = rank);
        let mut open: Vec<BlockId> = Vec::new();
        for (&block, rank) in order.iter().zip(0..) {
            let has_come = |named: Option<BlockId>| named.is_some_and(|named| blocks[named.index()].rank <= rank);
            while open.pop_if(|header| has_come(function[*header].merge_block())).is_some() {}
            let header = open.last().copied();
            let is_continuing =
                header.is_some_and(|it| blocks[it.index()].is_continuing || has_come(function[it].latch()));
            blocks[block.index()] = Nest { header, depth: open.len(), is_continuing, ..blocks[block.index()] };
            for named in function[block].merge_block().into_iter().chain(function[block].latch()) {
                blocks[named.index()].is_named = true;
            }
            open.extend(function[block].merge.map(|_| block));
        }
        let depth = order.iter().map(|&id| blocks[id.index()].depth + usize::from(function[id].merge.is_some())).max();
        Self { order, blocks, depth: depth.unwrap_or(0) }
    }

    /// The header of the innermost construct around a block. A header is outside its own.
    pub fn header(&self, block: BlockId) -> Option<BlockId> {
        self.blocks[block.index()].header
    }

    /// The headers of all constructs around a block, innermost first.
    pub fn headers(&self, block: BlockId) -> impl Iterator<Item = BlockId> {
        std::iter::successors(self.header(block), |&inner| self.header(inner))
    }

    /// Whether `block` comes at or after `other` in [`Structure::order`].
    pub fn follows(&self, block: BlockId, other: BlockId) -> bool {
        self.blocks[block.index()].rank >= self.blocks[other.index()].rank
    }

    /// Whether a block is part of some loop's increment, which has no way out but its end.
    pub fn is_continuing(&self, block: BlockId) -> bool {
        self.blocks[block.index()].is_continuing
    }

    /// How many constructs are around a block.
    pub fn depth_of(&self, block: BlockId) -> usize {
        self.blocks[block.index()].depth
    }

    /// How deep constructs nest.
    pub fn depth(&self) -> usize {
        self.depth
    }
}
