//! Going straight on, where a branch only tests a flag that the branch before it has set.
//!
//! ```text
//! before   if (c) { f(); done = true; } else { g(); done = d; }  if (!done) h();
//! after    if (c) { f(); } else { g(); if (!d) h(); }
//! ```
//!
//! An early return leaves such a flag in each branch around it, and a driver keeps them all.

use rustc_hash::FxHashMap;

use super::merge_branches::{Pairs, Selection};
use crate::analysis::Ranges;
use crate::analysis::facts::Facts;
use crate::ir::{BlockId, Builder, Cfg, Editor, Function, Globals, Merge, Structure, Terminator, Value};

/// Each round takes a test one level deeper into the branches before it.
const MAX_ROUNDS: usize = 12;

/// SPIR-V limits nesting, and real code is far from this.
const MAX_DEPTH: usize = 256;

/// Gives whether any test moved.
pub fn thread_jumps(function: &mut Function, globals: &mut Globals) -> bool {
    (0..MAX_ROUNDS).take_while(|_| thread_once(function, globals)).count() > 0
}

fn thread_once(function: &mut Function, globals: &mut Globals) -> bool {
    let has_flag = |end: BlockId| {
        let mut values = function[end].phis.iter().flat_map(|phi| &phi.incoming);
        values.any(|&(_, value)| function.graph[value].constant().is_some())
    };
    let Some(pairs) = Pairs::of(function, |first, _| has_flag(first.end)) else { return false };
    Structure::of(function).depth() < MAX_DEPTH
        && pairs.merge(function, globals, |editor, pairs, first, second| {
            let skipping =
                [0, 1].into_iter().find_map(|side| skip(editor.function, &pairs.cfg, first, second, side))?;
            pairs.phis_may_move(editor, first, second).then(|| nest(editor, pairs, first, second, skipping))
        })
}

/// An edge into the end of the first branch, and the one into the end of the second that is certain to follow it.
type Skip = [BlockId; 2];

/// Whether the second branch does nothing after one of the two edges into it.
fn skip(function: &Function, cfg: &Cfg, first: Selection, second: Selection, side: usize) -> Option<Skip> {
    let from = first.lasts(function, cfg)?[side];
    let mut ranges = Ranges::new(function);
    for phi in &function[first.end].phis {
        function.graph[phi.from(from)?]
            .constant()
            .into_iter()
            .for_each(|it| ranges.set(phi.result, Facts::exactly(it)));
    }
    let arm = second.targets[usize::from(!ranges.of(second.condition).truth()?)];
    let is_idle = || {
        let block = &function[arm];
        block.insts.is_empty()
            && block.phis.is_empty()
            && matches!(block.terminator, Terminator::Jump(next) if next == second.end)
    };
    let last = if arm == second.end { second.header } else { is_idle().then_some(arm)? };
    // What the arm passes on must need nothing that stands in it.
    let mut passed = function[second.end].phis.iter().filter_map(|phi| phi.from(last));
    let is_plain = passed.all(|it| function.graph[it].op.is_leaf() || function.graph.constants(it).is_some());
    (is_plain && cfg.predecessors(second.end).len() > 1).then_some([from, last])
}

/// Moves the second branch to the end of the first one's other arm.
fn nest(editor: &mut Editor<'_>, pairs: &Pairs, first: Selection, second: Selection, [from, last]: Skip) {
    let phis = std::mem::take(&mut editor.function[first.end].phis);
    let chosen = |skips: bool| -> FxHashMap<Value, Value> {
        let edges = phis.iter().flat_map(|phi| phi.incoming.iter().map(|edge| (phi.result, edge)));
        edges.filter(|(_, edge)| (edge.0 == from) == skips).map(|(result, edge)| (result, edge.1)).collect()
    };
    let (skipped, entered) = (chosen(true), chosen(false));
    let passed: Vec<Value> = editor.function[second.end].phis.iter().filter_map(|phi| phi.from(last)).collect();
    editor.move_code(first.end, first.header);
    let join = editor.gather_edges(pairs.cfg.predecessors(second.end), second.end);
    let function = &mut *editor.function;
    let slots = function.slots_of((first.end.0..second.end.0).map(BlockId).chain([join]));
    pairs.choose(function, &slots, first.end, &entered);
    for (phi, value) in function[second.end].phis.iter_mut().zip(passed) {
        phi.incoming.push((from, skipped.get(&value).copied().unwrap_or(value)));
    }
    for mut phi in phis {
        phi.incoming = vec![(from, skipped[&phi.result]), (join, entered[&phi.result])];
        function[second.end].phis.push(phi);
    }
    function[from].terminator.map_targets(|target| if target == first.end { second.end } else { target });
    function[first.header].merge = Some(Merge::Selection(second.end));
    function[second.header].merge = Some(Merge::Selection(join));
}
