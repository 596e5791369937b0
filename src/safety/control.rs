//! Control dependence: which branches decide whether a block runs.

use crate::ir::{BlockId, Cfg, Exit, Function, Terminator};

/// For each block, the blocks whose terminators directly decide whether, or how often, it runs.
pub(super) fn dependences(function: &Function) -> Vec<Vec<BlockId>> {
    // Post-dominators are the dominators of the reversed graph, whose entry is one exit after all returns.
    let reversed = |block: BlockId| BlockId(block.0 + 1);
    let mut edges = vec![Vec::new(); function.blocks.len() + 1];
    for (id, block) in function.numbered_blocks() {
        if matches!(block.terminator, Terminator::Exit(Exit::Return | Exit::Kill, _)) {
            edges[0].push(reversed(id));
        }
        block.terminator.successors().into_iter().for_each(|next| edges[reversed(next).index()].push(reversed(id)));
    }
    let post = Cfg::new(&edges);
    let mut control_dependences: Vec<Vec<BlockId>> = vec![Vec::new(); function.blocks.len()];
    for (id, block) in function.numbered_blocks() {
        let join = post.dominator(reversed(id));
        for next in block.terminator.successors() {
            let mut at = reversed(next);
            while let Some(after) = post.dominator(at).filter(|_| Some(at) != join) {
                let known = &mut control_dependences[at.index() - 1];
                if known.last() == Some(&id) {
                    break;
                }
                known.push(id);
                at = after;
            }
        }
    }
    control_dependences
}
