//! Asking the driver to run both arms of a small branch, and select.
//!
//! ```text
//! before:  if (c) { x = f(a) } else { x = g(u) }
//! after:   [[flatten]] if (c) { x = f(a) } else { x = g(u) }
//! ```
//!
//! It is only a hint, so the driver still decides what is safe to run ahead of its test.

use rustc_hash::FxHashSet;

use crate::ir::{BlockId, Cfg, Function, Hint, InstKind, Merge, Properties, Schedule, Slot, Step};

/// A load from memory, or arithmetic that the operation table lacks, counts as this many instructions.
const SLOW: usize = 8;
/// A loop or an image instruction is worth skipping, however few instructions it is.
const NEVER: usize = u16::MAX as usize;

/// Marks each branch whose condition is among `slots`, and whose arms have at most `limit` instructions. The
/// author's own hint stays.
pub(super) fn flatten_up_to(function: &mut Function, cfg: &Cfg, slots: &[Slot], limit: usize) {
    let schedule = Schedule::new(function, cfg);
    // By block, the size of all that it dominates, without and with itself.
    let (mut below, mut whole) = (vec![0; function.blocks.len()], vec![0; function.blocks.len()]);
    for &block in cfg.order.iter().rev() {
        let own: usize = schedule.steps[block.index()].iter().map(|&step| size(function, block, step)).sum();
        let looping = if cfg.loop_header(block) == Some(block) { NEVER } else { 0 };
        whole[block.index()] = below[block.index()] + own + looping;
        if let Some(above) = cfg.dominator(block) {
            below[above.index()] += whole[block.index()];
        }
    }
    let slots: FxHashSet<Slot> = slots.iter().copied().collect();
    for &header in cfg.order.iter().filter(|&&header| slots.contains(&Slot::Terminator(header, 0))) {
        if let Some(Merge::Selection(merge)) = function[header].merge {
            let after = if cfg.dominator(merge) == Some(header) { whole[merge.index()] } else { 0 };
            if below[header.index()] - after <= limit {
                function[header].hint.get_or_insert(Hint::Dissolve);
            }
        }
    }
}

fn size(function: &Function, block: BlockId, step: Step) -> usize {
    match step {
        Step::Value(value) if function.graph[value].op.has(Properties::STRUCTURE) => 0,
        Step::Value(value) => function.graph[value].ty.size(),
        Step::Inst(index) => match function[block].insts[index as usize].kind {
            InstKind::Free => 0,
            InstKind::LoadInput | InstKind::LoadUniform | InstKind::StoreOutput => 1,
            InstKind::Texture => NEVER,
            _ => SLOW,
        },
    }
}
