//! Dominators and natural loops of a control-flow graph.

use super::{BlockId, Function};

/// The shape of a function's control flow. Block 0 is the entry.
#[derive(Clone, Debug)]
pub struct Cfg {
    /// The reachable blocks, in reverse postorder: each after its dominators.
    pub order: Vec<BlockId>,
    blocks: Vec<BlockFacts>,
}

#[derive(Clone, Debug, Default)]
struct BlockFacts {
    predecessors: Vec<BlockId>,
    rank: Option<u32>,
    dominator: Option<BlockId>,
    /// Its place in a preorder of the dominator tree, and the size of its subtree.
    preorder: u32,
    subtree: u32,
    /// The header of the innermost loop around it; for a header, of the loop around its own.
    outer_header: Option<BlockId>,
    is_header: bool,
    loop_depth: u32,
}

impl Cfg {
    /// Analyses a function.
    pub fn of(function: &Function) -> Self {
        Self::new(&function.blocks.iter().map(|block| block.terminator.successors()).collect::<Vec<_>>())
    }

    /// Analyses any graph of at least one block, given each block's successors.
    pub fn new(successors: &[Vec<BlockId>]) -> Self {
        let order = reverse_postorder(successors.len(), |block| successors[block.index()].iter().copied());
        let mut cfg = Self { order, blocks: vec![BlockFacts::default(); successors.len()] };
        for (&block, rank) in cfg.order.iter().zip(0..) {
            cfg.blocks[block.index()].rank = Some(rank);
            for successor in &successors[block.index()] {
                let predecessors = &mut cfg.blocks[successor.index()].predecessors;
                if predecessors.last() != Some(&block) {
                    predecessors.push(block);
                }
            }
        }
        cfg.find_dominators();
        cfg.number_dominator_tree();
        cfg.find_loops();
        cfg
    }

    /// The reachable blocks that branch to `block`.
    pub fn predecessors(&self, block: BlockId) -> &[BlockId] {
        &self.blocks[block.index()].predecessors
    }

    /// The place in [`Cfg::order`]; `None` if the block cannot be reached.
    pub fn rank(&self, block: BlockId) -> Option<u32> {
        self.blocks[block.index()].rank
    }

    /// The place in a walk of the dominator tree: the blocks that one dominates directly follow it.
    pub fn preorder(&self, block: BlockId) -> u32 {
        self.blocks[block.index()].preorder
    }

    /// The immediate dominator.
    pub fn dominator(&self, block: BlockId) -> Option<BlockId> {
        self.blocks[block.index()].dominator
    }

    /// Whether every path to `below` passes `above`. A block dominates itself.
    pub fn dominates(&self, above: BlockId, below: BlockId) -> bool {
        let (above, below) = (&self.blocks[above.index()], &self.blocks[below.index()]);
        (above.preorder..above.preorder + above.subtree).contains(&below.preorder)
    }

    /// The lowest block that dominates both.
    pub fn common_dominator(&self, mut a: BlockId, b: BlockId) -> BlockId {
        if self.dominates(b, a) {
            return b;
        }
        while !self.dominates(a, b) {
            a = self.dominator(a).unwrap_or_default();
        }
        a
    }

    /// How many loops are around a block.
    pub fn loop_depth(&self, block: BlockId) -> u32 {
        self.blocks[block.index()].loop_depth
    }

    /// The header of the innermost loop around a block, which may be the block itself.
    pub fn loop_header(&self, block: BlockId) -> Option<BlockId> {
        let facts = &self.blocks[block.index()];
        if facts.is_header { Some(block) } else { facts.outer_header }
    }

    /// Cooper, Harvey and Kennedy's iteration.
    fn find_dominators(&mut self) {
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for index in 1..self.order.len() {
                let block = self.order[index];
                let known = self.predecessors(block).iter().filter(|&&p| p.0 == 0 || self.dominator(p).is_some());
                let meet = known.rev().copied().reduce(|mut a, mut b| {
                    while a != b {
                        let later = if self.rank(a) > self.rank(b) { &mut a } else { &mut b };
                        *later = self.dominator(*later).unwrap_or_default();
                    }
                    a
                });
                changed |= std::mem::replace(&mut self.blocks[block.index()].dominator, meet) != meet;
            }
        }
    }

    fn number_dominator_tree(&mut self) {
        for &block in self.order.iter().rev() {
            self.blocks[block.index()].subtree += 1;
            if let Some(parent) = self.dominator(block) {
                self.blocks[parent.index()].subtree += self.blocks[block.index()].subtree;
            }
        }
        let mut next_child = vec![1; self.blocks.len()];
        for &block in &self.order[1..] {
            let parent = self.dominator(block).unwrap_or_default().index();
            let facts = &mut self.blocks[block.index()];
            facts.preorder = next_child[parent];
            next_child[parent] += facts.subtree;
            next_child[block.index()] = facts.preorder + 1;
        }
    }

    /// Inner loops first: each walks back from its latches, and steps over the loops already found.
    fn find_loops(&mut self) {
        for &header in self.order.iter().rev() {
            let mut pending = self.predecessors(header).to_vec();
            pending.retain(|&latch| self.dominates(header, latch));
            self.blocks[header.index()].is_header = !pending.is_empty();
            while let Some(mut block) = pending.pop() {
                while let Some(outer) = self.blocks[block.index()].outer_header {
                    block = outer;
                }
                if block != header {
                    self.blocks[block.index()].outer_header = Some(header);
                    pending.extend(self.predecessors(block));
                }
            }
        }
        for &block in &self.order {
            let around = self.blocks[block.index()].outer_header.map_or(0, |header| self.loop_depth(header));
            let facts = &mut self.blocks[block.index()];
            facts.loop_depth = around + u32::from(facts.is_header);
        }
    }
}

/// The blocks that the entry reaches, of `count` in all. A block's successors keep their order where they can.
pub(crate) fn reverse_postorder<I: IntoIterator<Item = BlockId>>(
    count: usize,
    successors: impl Fn(BlockId) -> I,
) -> Vec<BlockId> {
    let mut seen = vec![false; count];
    let (mut order, mut stack) = (Vec::new(), vec![(BlockId(0), false)]);
    while let Some((block, successors_done)) = stack.pop() {
        if successors_done {
            order.push(block);
        } else if !std::mem::replace(&mut seen[block.index()], true) {
            stack.push((block, true));
            stack.extend(successors(block).into_iter().map(|successor| (successor, false)));
        }
    }
    order.reverse();
    order
}
