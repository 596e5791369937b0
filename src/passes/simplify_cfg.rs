//! Taking the branches whose outcome is known, and joining the blocks that then follow each other.
//!
//! ```text
//! before   if (true) f(); else g();      do { h(); } while (false);
//! after    f();  h();
//! ```
//!
//! A construct stays where something still breaks out of it, since SPIR-V has no other way to say that.

use super::forward_aggregates::forward_phi;
use crate::ir::{BlockId, Cfg, Editor, Function, Globals, Merge, Structure, Terminator};

/// Taking a branch leaves phis with one operand, which can decide the next one.
const MAX_ROUNDS: usize = 8;

/// Gives whether anything changed.
pub fn simplify_cfg(function: &mut Function, globals: &mut Globals) -> bool {
    let mut changed = false;
    for _ in 0..MAX_ROUNDS {
        let mut editor = Editor::new(function, globals);
        take_known_branches(&mut editor);
        dissolve_and_join(&mut editor);
        if !editor.finish() {
            break;
        }
        changed = true;
    }
    changed
}

/// The one block that can follow, of a terminator that names several.
fn known_target(function: &Function, block: BlockId) -> Option<BlockId> {
    let terminator = &function[block].terminator;
    match (terminator, terminator.args().first().and_then(|&tested| function.graph[tested].constant())) {
        (Terminator::Jump(_) | Terminator::Exit(..), _) => None,
        (_, Some(tested)) => terminator.target(tested.bits),
        (_, None) => Some(terminator.successors()).filter(|all| all.iter().all(|&it| it == all[0])).map(|all| all[0]),
    }
}

fn take_known_branches(editor: &mut Editor<'_>) {
    let known = editor.function.block_ids().filter_map(|block| Some((block, known_target(editor.function, block)?)));
    let known: Vec<(BlockId, BlockId)> = known.collect();
    if known.is_empty() {
        return;
    }
    let (structure, cfg) = (Structure::of(editor.function), Cfg::of(editor.function));
    let mut undefined = Vec::new();
    for (block, target) in known {
        let function = &mut *editor.function;
        let mut others = function[block].terminator.successors();
        others.retain(|&other| other != target);
        let leaves_loop = others.iter().copied().find(|&other| cfg.dominates(other, block));
        let mut terminator = Terminator::Jump(target);
        match (function[block].merge, &function[block].terminator) {
            // A loop needs its back edge, unless the loop goes too.
            _ if let Some(header) = leaves_loop => {
                if !runs_straight_through(function, &structure, &cfg, header) {
                    continue;
                }
                (function[header].merge, function[header].hint, function[header].tag) = (None, None, 0);
            }
            (Some(Merge::Selection(end)), _) if !is_broken_out_of(function, &structure, &cfg, block, end) => {
                (function[block].merge, function[block].hint) = (None, None);
            }
            (Some(Merge::Selection(_)), Terminator::Switch { cases, .. }) if cases.is_empty() => continue,
            (Some(Merge::Selection(_)), &Terminator::Switch { selector, .. }) => {
                terminator = Terminator::Switch { selector, cases: Vec::new(), default: target };
            }
            (Some(Merge::Selection(end)), &Terminator::Branch { condition, targets }) => {
                // The arm that never runs becomes an edge to the merge block, if that leaves its dominator as it is.
                if others.iter().all(|&other| other == end) || cfg.dominator(end) != Some(block) {
                    continue;
                }
                for phi in function[end].phis.iter().filter(|phi| phi.from(block).is_none()) {
                    undefined.push((end, phi.result, block));
                }
                terminator =
                    Terminator::Branch { condition, targets: targets.map(|it| if it == target { it } else { end }) };
                others.retain(|&other| other != end);
            }
            _ => {}
        }
        function[block].terminator = terminator;
        for other in others {
            function[other].phis.iter_mut().for_each(|phi| phi.incoming.retain(|edge| edge.0 != block));
        }
        editor.touch();
    }
    for (end, result, from) in undefined {
        let undef = editor.undef_like(result);
        editor.function[end]
            .phis
            .iter_mut()
            .filter(|phi| phi.result == result)
            .for_each(|phi| phi.incoming.push((from, undef)));
    }
}

/// Whether an edge to a construct's end would be no valid jump without the construct.
fn is_broken_out_of(function: &Function, structure: &Structure, cfg: &Cfg, header: BlockId, end: BlockId) -> bool {
    let falls_out = |from: BlockId| {
        structure.header(from) == Some(header)
            && function[from].merge.is_none()
            && function[from].terminator.args().is_empty()
    };
    !cfg.predecessors(end).iter().all(|&from| from == header || falls_out(from))
}

/// Whether a loop has no `break` and no `continue`, but for the test at its end.
fn runs_straight_through(function: &Function, structure: &Structure, cfg: &Cfg, header: BlockId) -> bool {
    let Some(Merge::Loop { exit, latch }) = function[header].merge else { return false };
    cfg.predecessors(exit).len() == 1 && !is_broken_out_of(function, structure, cfg, header, latch)
}

/// In a loop that never repeats, the test of its one `break`, if that can be an `if` around the rest.
fn only_break(
    function: &Function,
    structure: &Structure,
    cfg: &Cfg,
    header: BlockId,
    exit: BlockId,
) -> Option<BlockId> {
    let &[a, b] = cfg.predecessors(exit) else { return None };
    let (breaks, last) = if structure.follows(b, a) { (a, b) } else { (b, a) };
    let is_outermost = |block: BlockId| structure.header(block) == Some(header);
    let is_plain =
        |block: BlockId| function[block].merge.is_none() && matches!(function[block].terminator, Terminator::Jump(_));
    let test = match structure.header(breaks)? {
        _ if is_outermost(breaks) => Some(breaks).filter(|&it| function[it].merge.is_none())?,
        // As in `if (c) { ..; break; }`, whose other arm then runs on into what followed it.
        test => Some(test).filter(|&test| {
            let others = function[test].merge_block().map_or(&[][..], |end| cfg.predecessors(end));
            is_plain(breaks) && matches!(*others, [other] if other == test || (is_plain(other) && structure.header(other) == Some(test)))
        })?,
    };
    let is_branch = matches!(function[test].terminator, Terminator::Branch { .. });
    (is_branch && is_outermost(test) && is_outermost(last) && is_plain(last)).then_some(test)
}

/// Removes the loops that never repeat, and appends each block to its only predecessor.
fn dissolve_and_join(editor: &mut Editor<'_>) {
    let cfg = Cfg::of(editor.function);
    let mut is_named = vec![false; editor.function.blocks.len()];
    let mut structure = None;
    for &block in &cfg.order {
        let function = &mut *editor.function;
        if let Some(Merge::Loop { exit, latch }) = function[block].merge
            && cfg.rank(latch).is_none()
            && let structure = structure.get_or_insert_with(|| Structure::of(function))
            && let test = only_break(function, structure, &cfg, block, exit)
            && (test.is_some() || !is_broken_out_of(function, structure, &cfg, block, exit))
        {
            (function[block].merge, function[block].hint, function[block].tag) = (None, None, 0);
            test.into_iter().for_each(|test| function[test].merge = Some(Merge::Selection(exit)));
            editor.touch();
        }
        let named = editor.function[block].merge_block().into_iter().chain(editor.function[block].latch());
        named.for_each(|named| is_named[named.index()] = true);
        let mut phis = std::mem::take(&mut editor.function[block].phis);
        for phi in &mut phis {
            phi.incoming.retain(|edge| cfg.rank(edge.0).is_some());
            forward_phi(editor, phi);
        }
        phis.retain(|phi| editor.replacement(phi.result) == phi.result);
        editor.function[block].phis = phis;
    }
    for &block in &cfg.order {
        while let Terminator::Jump(next) = editor.function[block].terminator
            && editor.function[block].merge.is_none()
            && cfg.predecessors(next).len() == 1
            && !is_named[next.index()]
            && editor.function[next].latch().is_none()
            && editor.function[next].phis.is_empty()
        {
            editor.move_code(next, block);
            editor.move_exit(next, block);
        }
    }
}
