//! Giving each block of a loop one role.
//!
//! ```text
//! before   a: if c b m, merge m      m: i = phi(..);  work;  if d m e, loop to e, latch m
//! after    a: if c b n, merge n      n: jump m      m: i = phi(..);  jump w, loop to e, latch l
//!          w: work;  if d l e        l: jump m
//! ```
//!
//! SPIR-V lets one block be a loop's header, its body, its latch, and the merge block of another construct. After this
//! pass a header holds only phis, is entered by one jump, and is named by no construct; and no latch is a merge block.

use crate::ir::{Block, BlockId, Cfg, Editor, Function, Globals, Merge, Terminator};

pub fn normalize_loops(function: &mut Function, globals: &mut Globals) {
    if function.blocks.iter().all(|block| block.latch().is_none()) {
        return;
    }
    let cfg = Cfg::of(function);
    let headers: Vec<BlockId> = cfg.order.iter().copied().filter(|&block| function[block].latch().is_some()).collect();
    let mut is_named = vec![false; function.blocks.len()];
    for (id, block) in function.numbered_blocks() {
        let named = block.merge_block().into_iter().chain(block.latch().filter(|&latch| latch != id));
        named.for_each(|named| is_named[named.index()] = true);
    }
    let mut editor = Editor::new(function, globals);
    // By block, the one that takes over its role as a merge block or as another loop's latch.
    let mut stand_ins: Vec<BlockId> = editor.function.block_ids().collect();
    for &header in &headers {
        let (back, entries): (Vec<_>, Vec<_>) =
            cfg.predecessors(header).iter().partition(|&&it| cfg.dominates(header, it));
        let is_plain_jump = |from: BlockId| {
            editor.function[from].merge.is_none() && matches!(editor.function[from].terminator, Terminator::Jump(_))
        };
        let is_entered_well = matches!(entries[..], [only] if is_plain_jump(only));
        if !is_entered_well || is_named[header.index()] {
            stand_ins[header.index()] = editor.gather_edges(&entries, header);
        }
        if let Some(Merge::Loop { exit, latch }) = editor.function[header].merge
            && latch == header
        {
            let latch = editor.gather_edges(&back, header);
            editor.function[header].merge = Some(Merge::Loop { exit, latch });
        }
    }
    let stand_in = |block: BlockId| stand_ins.get(block.index()).copied().unwrap_or(block);
    for block in &mut editor.function.blocks {
        block.merge = block.merge.map(|merge| match merge {
            Merge::Selection(merge) => Merge::Selection(stand_in(merge)),
            Merge::Loop { exit, latch } => Merge::Loop { exit: stand_in(exit), latch: stand_in(latch) },
        });
    }
    separate_merges_from_latches(&mut editor);
    headers.into_iter().for_each(|header| empty_header(&mut editor, header));
    editor.finish();
}

/// Old compilers end a construct at the latch of the loop around it.
fn separate_merges_from_latches(editor: &mut Editor<'_>) {
    let mut is_latch = vec![false; editor.function.blocks.len()];
    editor.function.blocks.iter().filter_map(Block::latch).for_each(|latch| is_latch[latch.index()] = true);
    let ends_at_latch = |&id: &BlockId| editor.function[id].merge_block().is_some_and(|end| is_latch[end.index()]);
    let headers: Vec<BlockId> = editor.function.block_ids().filter(ends_at_latch).collect();
    if headers.is_empty() {
        return;
    }
    let cfg = Cfg::of(editor.function);
    for header in headers {
        editor.function[header].merge = editor.function[header].merge.map(|merge| match merge {
            // Its arms then `continue`.
            Merge::Selection(_) => Merge::Selection(editor.function.add_block(Block::unreachable())),
            Merge::Loop { exit, latch } => {
                let breaks: Vec<_> =
                    cfg.predecessors(exit).iter().copied().filter(|&it| cfg.dominates(header, it)).collect();
                Merge::Loop { exit: editor.gather_edges(&breaks, exit), latch }
            }
        });
    }
    editor.touch();
}

fn empty_header(editor: &mut Editor<'_>, header: BlockId) {
    let Block { merge, hint, tag, ref insts, ref terminator, .. } = editor.function[header];
    if insts.is_empty() && matches!(terminator, Terminator::Jump(_)) {
        return;
    }
    let body = editor.move_to_new_block(header);
    let block = &mut editor.function[body];
    (block.merge, block.hint, block.tag) = (None, None, 0);
    let block = &mut editor.function[header];
    (block.merge, block.hint, block.tag, block.terminator) = (merge, hint, tag, Terminator::Jump(body));
}
