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
    let mut branches: Vec<Vec<BlockId>> = vec![Vec::new(); function.blocks.len()];
    for (id, block) in function.numbered_blocks() {
        let join = post.dominator(reversed(id));
        for next in block.terminator.successors() {
            let mut at = reversed(next);
            while let Some(after) = post.dominator(at).filter(|_| Some(at) != join) {
                let known = &mut branches[at.index() - 1];
                if known.last() == Some(&id) {
                    break;
                }
                known.push(id);
                at = after;
            }
        }
    }
    branches
}

/// Ways out are compared in pairs, up to this many.
const MAX_COMPARED_WAYS: usize = 64;

/// For each of `ways` that has the same outcome as others, the block from which on only that outcome is possible, if
/// there is one. The branches below it choose nothing.
pub(super) fn entries_by_outcome<T: PartialEq>(cfg: &Cfg, ways: &[(BlockId, T)]) -> Vec<Option<BlockId>> {
    let runs = |block: BlockId| cfg.rank(block).is_some();
    let entry = |(block, outcome): &(BlockId, T)| {
        let (alike, others): (Vec<_>, Vec<_>) =
            ways.iter().filter(|way| runs(way.0)).partition(|way| way.1 == *outcome);
        let entry = alike.iter().map(|way| way.0).reduce(|a, b| cfg.common_dominator(a, b))?;
        (runs(*block) && alike.len() > 1 && !others.iter().any(|way| cfg.dominates(entry, way.0))).then_some(entry)
    };
    ways.iter().map(|way| (ways.len() <= MAX_COMPARED_WAYS).then(|| entry(way)).flatten()).collect()
}
