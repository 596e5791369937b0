//! Making loads and stores name their whole address, once inlining has shown what a parameter points to.
//!
//! ```text
//! before   p = address lights[2];  x = load p[0]
//! after    x = load lights[2][0]
//! ```

use rustc_hash::FxHashMap;

use crate::ir::{Action, Editor, Function, Globals, Inst, Value};

pub fn fold_addresses(function: &mut Function, globals: &mut Globals) {
    let is_plain = |result: &Value| function.leaf(*result).is_some_and(|leaf| !leaf.decorated);
    let computed = function.insts().filter(|inst| inst.action == Action::Address);
    let mut addresses: FxHashMap<Value, Vec<Value>> =
        computed.filter_map(|inst| Some((inst.result.filter(is_plain)?, inst.args.clone()))).collect();
    if !function.insts().filter_map(Inst::address).any(|address| addresses.contains_key(&address[0])) {
        return;
    }
    for inst in function.blocks.iter_mut().flat_map(|block| &mut block.insts) {
        let Some(at) = inst.address().map(|address| inst.args.len() - address.len()) else { continue };
        if let Some(start) = addresses.get(&inst.args[at]) {
            inst.args.splice(at..=at, start.iter().copied());
        }
        if let Some(known) = inst.result.and_then(|result| addresses.get_mut(&result)) {
            known.clone_from(&inst.args);
        }
    }
    let mut editor = Editor::new(function, globals);
    editor.touch();
    editor.finish();
}
