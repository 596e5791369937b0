//! Loading a uniform once, above all the branches and loops that need it.
//!
//! ```text
//! before   if (c) { f(u.n * i) }  if (d) { g(u.n * i) }
//! after    n = u.n;  if (c) { f(n * i) }  if (d) { g(n * i) }
//! ```
//!
//! A uniform at a fixed place can be loaded anywhere. The arithmetic on it, such as an address, then becomes one value
//! too.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use crate::analysis::Pointers;
use crate::ir::{Action, BlockId, Builder, Cfg, Editor, Function, Globals, Inst, InstKind, Value};

/// The loads of one uniform, each with its block.
type Loads<'a> = Vec<(BlockId, &'a Inst)>;

/// Moves the loads of each uniform to the last block that is above them all, and in no loop. Gives whether any moved.
pub fn float_uniforms(function: &mut Function, globals: &mut Globals) -> bool {
    let pointers = Pointers::of(function);
    let mut twins: IndexMap<(&[Value], bool), Loads<'_>, FxBuildHasher> = IndexMap::default();
    for (block, code) in function.numbered_blocks() {
        for inst in code.insts.iter().filter(|inst| inst.action == Action::Load && inst.kind == InstKind::LoadUniform) {
            let leaf =
                inst.result.and_then(|it| function.leaf(it)).filter(|leaf| !leaf.decorated && !leaf.feeds_position);
            leaf.into_iter().for_each(|leaf| twins.entry((&inst.args, leaf.relaxed)).or_default().push((block, inst)));
        }
    }
    let is_safe =
        |address| pointers.locate(function, globals, address).is_some_and(|it| it.is_safe_to_read(function, globals));
    let has_loops = function.blocks.iter().any(|block| block.latch().is_some());
    twins.retain(|&(address, _), loads| (loads.len() > 1 || has_loops) && is_safe(address));
    if twins.is_empty() {
        return false;
    }
    let cfg = Cfg::of(function);
    twins.retain(|_, loads| loads.len() > 1 || cfg.loop_depth(loads[0].0) > 0);
    let float = |loads: Loads<'_>| {
        let home = loads.iter().fold(loads[0].0, |home, &(block, _)| cfg.common_dominator(home, block));
        let home = cfg.loops_around(home).last().and_then(|outermost| cfg.before_loop(outermost)).unwrap_or(home);
        (
            home,
            loads[0].0 == home,
            loads[0].1.clone(),
            loads.iter().filter_map(|(_, inst)| inst.result).collect::<Vec<_>>(),
        )
    };
    let floated: Vec<_> = twins.into_values().map(float).collect();
    let mut editor = Editor::new(function, globals);
    for (home, is_there, load, results) in floated {
        let shared = if is_there { results[0] } else { repeat(&mut editor, &load, home) };
        results.into_iter().for_each(|result| editor.replace(result, shared));
    }
    editor.finish()
}

/// Appends a copy of an instruction to a block, and gives its result.
pub(super) fn repeat(editor: &mut Editor<'_>, inst: &Inst, block: BlockId) -> Value {
    let old = inst.result.expect("an instruction without an effect has a result");
    let result =
        editor.function.add_leaf(editor.function.graph.ty(old), editor.function.leaf(old).cloned().unwrap_or_default());
    editor.function[block].insts.push(Inst { result: Some(result), anchor: None, ..inst.clone() });
    result
}
