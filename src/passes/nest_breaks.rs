//! Making an `else` of the code that a `continue` skips, or a `break` out of a construct that runs once.
//!
//! ```text
//! before   do { if (c) { f(); break; }  g(); } while (false);      for (..) { if (c) continue;  h(); }
//! after    if (c) f(); else g();                                   for (..) { if (!c) h(); }
//! ```
//!
//! spirv-opt and the compilers that are built on it turn each early return into such a `break`. A driver undoes that
//! too. The other passes need it done, as they work on arms.

use crate::ir::{BlockId, Cfg, Editor, Function, Globals, Merge, Structure, Terminator};

/// Each jump nests what follows it one level deeper, and SPIR-V limits that.
const MAX_JUMPS: usize = 16;
const MAX_DEPTH: usize = 256;

/// How many such constructs may lie inside each other.
const MAX_ROUNDS: usize = 4;

/// Gives whether any jump went.
pub fn nest_breaks(function: &mut Function, globals: &mut Globals) -> bool {
    (0..MAX_ROUNDS).take_while(|_| nest_innermost(function, globals)).count() > 0
}

fn nest_innermost(function: &mut Function, globals: &mut Globals) -> bool {
    let runs_once =
        |block: BlockId| matches!(&function[block].terminator, Terminator::Switch { cases, .. } if cases.is_empty());
    let headers: Vec<_> = function.block_ids().filter(|&it| function[it].latch().is_some() || runs_once(it)).collect();
    if headers.is_empty() || globals.has_unknown_code {
        return false;
    }
    let (cfg, structure) = (Cfg::of(function), Structure::of(function));
    let (mut editor, mut first_changed) = (Editor::new(function, globals), BlockId(u32::MAX));
    for header in headers.into_iter().rev().filter(|_| structure.depth() < MAX_DEPTH) {
        let block = &editor.function[header];
        let Some(exit) = block.merge_block().filter(|&exit| exit <= first_changed) else { continue };
        let end = block.latch().filter(|&latch| cfg.rank(latch).is_some()).unwrap_or(exit);
        if let Some(branches) = branches_around_jumps(editor.function, &cfg, &structure, header, end) {
            nest(&mut editor, &cfg, &branches, end);
            first_changed = header;
        }
    }
    let changed = editor.finish();
    if changed {
        super::simplify_cfg(function, globals);
    }
    changed
}

/// The branches under `header` that hold a jump to `end`, in order, if each can take what follows it into an arm.
fn branches_around_jumps(
    function: &Function,
    cfg: &Cfg,
    structure: &Structure,
    header: BlockId,
    end: BlockId,
) -> Option<Vec<BlockId>> {
    let jumps = cfg.predecessors(end);
    let is_marked = |value| function.leaf(value).is_some_and(|leaf| leaf.feeds_position || leaf.decorated);
    if !(2..=MAX_JUMPS).contains(&jumps.len()) || jumps.contains(&header) || end <= header {
        return None;
    }
    let mut branches = Vec::new();
    for &from in jumps {
        branches.extend(Some(from).filter(|&it| !matches!(function[it].terminator, Terminator::Jump(_))));
        branches.extend(structure.headers(from).take_while(|&it| it != header).take(MAX_JUMPS + 1));
    }
    branches.sort_unstable();
    branches.dedup();
    let can_nest = |&branch: &BlockId| {
        let block = &function[branch];
        let has_one_way_on = match block.merge {
            Some(Merge::Selection(merge)) => {
                // A conditional edge into a merge block is valid only while that is one.
                let falls_out = |from: BlockId| {
                    structure.header(from) == Some(branch) && function[from].terminator.args().is_empty()
                };
                let ways = cfg.predecessors(merge);
                merge != end && ways.len() <= 1 && ways.iter().all(|&from| from == branch || falls_out(from))
            }
            Some(Merge::Loop { .. }) => false,
            None => true,
        };
        has_one_way_on
            && branch > header
            && !block.feeds_position
            && matches!(block.terminator, Terminator::Branch { .. })
    };
    let holds_all = branches.first().is_some_and(|&first| jumps.iter().all(|&from| cfg.dominates(first, from)));
    let is_plain = !function[end].phis.iter().any(|phi| is_marked(phi.result));
    // SPIR-V lets two arms meet before their merge block, which would be a second way out of a new construct.
    let stays_below = |&branch: &BlockId| {
        let below = (branch.0..end.0).map(BlockId).filter(|&it| cfg.rank(it).is_some() && cfg.dominates(branch, it));
        let mut targets = below.flat_map(|it| function[it].terminator.successors());
        targets.all(|target| target >= end || cfg.dominates(branch, target))
    };
    let fits = branches.len() <= MAX_JUMPS && branches.iter().all(can_nest) && branches.iter().all(stays_below);
    (holds_all && is_plain && fits).then_some(branches)
}

/// Gives each branch, from the last, a new merge block in which the jumps below it meet.
fn nest(editor: &mut Editor<'_>, cfg: &Cfg, branches: &[BlockId], end: BlockId) {
    // Each edge into `end`, and a block of the input that dominates it.
    let mut edges: Vec<(BlockId, BlockId)> = cfg.predecessors(end).iter().map(|&from| (from, from)).collect();
    for &branch in branches.iter().rev() {
        let below: Vec<_> = edges.extract_if(.., |edge| cfg.dominates(branch, edge.1)).map(|edge| edge.0).collect();
        let merge = editor.gather_edges(&below, end);
        editor.function[branch].merge = Some(Merge::Selection(merge));
        edges.push((merge, branch));
    }
}
