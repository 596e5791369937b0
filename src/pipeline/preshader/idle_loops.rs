//! Removing the loops whose results the shader now loads.
//!
//! ```text
//! before:  for (i = 0; i < n; i++) {}  o = x * sum      with `sum` from the block
//! after:   o = x * sum
//! ```

use rustc_hash::FxHashSet;

use crate::ir::{BlockId, Editor, Exit, Function, Globals, Merge, Structure, Terminator};

/// Removes each outermost loop that has no effect, one way out, and no result that other code uses.
pub fn remove_idle_loops(function: &mut Function, globals: &mut Globals) {
    let order = Structure::of(function).order;
    // By block, the header of the outermost loop around it.
    let mut around: Vec<Option<BlockId>> = vec![None; function.blocks.len()];
    let (mut open, mut exits) = (None, Vec::new());
    for &id in &order {
        open = open.filter(|&(_, exit)| exit != id);
        if let (None, Some(Merge::Loop { exit, .. })) = (open, function[id].merge) {
            open = Some((id, exit));
            exits.extend(open);
        }
        around[id.index()] = open.map(|(header, _)| header);
    }
    let mut busy: FxHashSet<BlockId> = FxHashSet::default();
    for (id, block) in function.numbered_blocks() {
        let leaves = matches!(block.terminator, Terminator::Exit(Exit::Return | Exit::Kill, _));
        busy.extend(around[id.index()].filter(|_| leaves || block.insts.iter().any(|inst| !inst.removable)));
    }
    // By value, the last loop that defines one of its leaves. The value is a use of any earlier one.
    let (definitions, graph) = (function.definitions(), &function.graph);
    let mut defined_in: Vec<Option<BlockId>> = vec![None; graph.len()];
    for value in graph.reachable(function.roots()) {
        let own = function.leaf_index(value).and_then(|leaf| around[definitions[leaf].block().index()]);
        let mut loops: Vec<BlockId> =
            graph[value].args().iter().filter_map(|&arg| defined_in[usize::from(arg)]).chain(own).collect();
        loops.sort_unstable();
        loops.dedup();
        defined_in[usize::from(value)] = loops.pop();
        busy.extend(loops);
    }
    for slot in function.slots() {
        let user = around[function.use_block(slot).index()];
        busy.extend(defined_in[usize::from(function[slot])].filter(|&header| user != Some(header)));
    }
    exits.retain(|(header, exit)| !busy.contains(header) && function[*exit].phis.is_empty());
    let mut editor = Editor::new(function, globals);
    for (header, exit) in exits {
        let block = &mut editor.function[header];
        (block.terminator, block.merge, block.hint) = (Terminator::Jump(exit), None, None);
        editor.touch();
    }
    editor.finish();
}
