//! Dropping a store that another overwrites before anything can read it.
//!
//! ```text
//! before   store v[i], a;  x = load u;  store v[i], a + x
//! after    x = load u;  store v[i], a + x
//! ```
//!
//! Both must be in one block, with no barrier, call or load that may overlap between them.

use super::known_memory::has_unknown_effect;
use crate::analysis::{Location, Pointers};
use crate::ir::{Action, Editor, Function, Globals};

/// How many later stores are remembered, so that long blocks take linear time.
const MAX_STORES: usize = 32;

/// Gives whether any store went.
pub fn drop_dead_stores(function: &mut Function, globals: &mut Globals) -> bool {
    let (pointers, mut dead) = (Pointers::of(function), Vec::new());
    for (id, block) in function.numbered_blocks() {
        let mut overwritten: Vec<Location> = Vec::new();
        for (index, inst) in block.insts.iter().enumerate().rev() {
            match (
                inst.action,
                inst.address()
                    .filter(|_| !overwritten.is_empty() || inst.action == Action::Store)
                    .and_then(|it| pointers.locate(function, globals, it)),
            ) {
                (Action::Store, Some(location))
                    if overwritten.iter().any(|later| location.path.starts_with(&later.path)) =>
                {
                    dead.extend((!inst.feeds_position).then_some((id, index)));
                }
                (Action::Store, Some(location)) => {
                    overwritten.extend((overwritten.len() < MAX_STORES).then_some(location))
                }
                (Action::Load, Some(read)) => overwritten.retain(|later| !later.may_overlap(&read, function, globals)),
                _ if has_unknown_effect(inst) || inst.reads.is_some() => overwritten.clear(),
                _ => {}
            }
        }
    }
    let mut editor = Editor::new(function, globals);
    for (block, index) in dead {
        editor.function[block].insts[index].removable = true;
        editor.touch();
    }
    editor.finish()
}
