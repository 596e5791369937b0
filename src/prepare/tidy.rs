//! Putting blocks in order, and dropping those that never run.
//!
//! ```text
//! before   a: return     b: x = f(); goto c     c: ...
//! after    a: return
//! ```
//!
//! Leaves each block after its dominators and each construct in one piece. A merge block or a continue target
//! that cannot be reached stays, empty. Each phi has one operand for each predecessor.

use super::{Block, Body, Symbols};
use crate::ir::{BlockId, reverse_postorder};

pub fn tidy(body: &mut Body, symbols: &mut Symbols) {
    let reached = empty_unreachable(body);
    let predecessors = body.predecessors();
    let mut operand_from = vec![None; body.blocks.len()];
    for (block, predecessors) in body.blocks.iter_mut().zip(predecessors) {
        for phi in &mut block.phis {
            phi.incoming.iter().for_each(|&(from, value)| operand_from[from.index()] = Some((phi.result, value)));
            let edges = predecessors.iter().map(|&from| match operand_from[from.index()] {
                Some((owner, value)) if owner == phi.result && reached[from.index()] => (from, value),
                _ => (from, symbols.undef(phi.ty)),
            });
            phi.incoming = edges.collect();
        }
    }
    // This puts a construct's arms in source order, before its merge block.
    let order = reverse_postorder(body.blocks.len(), |block| body[block].structural_successors());
    if order.iter().copied().eq(body.block_ids()) {
        return;
    }
    let mut renumbered = vec![BlockId(0); body.blocks.len()];
    order.iter().zip(0..).for_each(|(old, new)| renumbered[old.index()] = BlockId(new));
    body.blocks = order.iter().map(|&old| std::mem::take(&mut body[old])).collect();
    for block in &mut body.blocks {
        block.map_successors(|old| renumbered[old.index()]);
        block.map_predecessors(|old| renumbered[old.index()]);
    }
}

/// Returns which blocks can be reached.
fn empty_unreachable(body: &mut Body) -> Vec<bool> {
    let mut reached = vec![false; body.blocks.len()];
    for block in reverse_postorder(body.blocks.len(), |block| body[block].targets.iter().copied()) {
        reached[block.index()] = true;
    }
    for block in body.block_ids().filter(|block| !reached[block.index()]) {
        body[block] = Block::default();
    }
    for header in body.block_ids() {
        if let Some(latch) = body[header].latch().filter(|latch| !reached[latch.index()]) {
            body[latch].jump(header);
        }
    }
    reached
}
