//! Sending a value through a variable, where a new edge has left it defined on only some paths to its users.
//!
//! ```text
//! before   if (c) { x = load a }                  if (c) use x
//! after    if (c) { x = load a;  store v, x }     if (c) { y = load v;  use y }
//! ```
//!
//! Promotion then makes a phi of the variable. Needs a function without phis.

use rustc_hash::FxHashMap;

use crate::ir::{Action, BlockId, Builder, Cfg, Editor, Inst, LineId, Value};

/// Gives the new variables; `None` if some value has a type that no variable can hold.
pub fn repair_ssa(editor: &mut Editor<'_>) -> Option<Vec<Value>> {
    let cfg = Cfg::of(editor.function);
    let stranded = find_stranded(editor, &cfg);
    let mut variables: FxHashMap<Value, (Value, BlockId)> = FxHashMap::default();
    for &(value, home) in &stranded {
        let ty = editor.data_type(value);
        variables.insert(value, (editor.temporary(ty)?, home));
    }
    if stranded.is_empty() {
        return Some(Vec::new());
    }
    for &(value, home) in &stranded {
        editor.function[home].insts.push(Inst::store(value, &[variables[&value].0], LineId::default()));
    }
    let graph = &editor.function.graph;
    let mut needs_one = vec![false; graph.len()];
    for value in (0..graph.len()).map(Value::from) {
        let through_operand = graph[value].args().iter().any(|&arg| needs_one[usize::from(arg)]);
        needs_one[usize::from(value)] = through_operand || variables.contains_key(&value);
    }
    for &block in &cfg.order {
        let mut reload = Reload {
            block,
            cfg: &cfg,
            variables: &variables,
            needs_one: &needs_one,
            copies: FxHashMap::default(),
            loads: Vec::new(),
        };
        let mut code = std::mem::take(&mut editor.function[block]);
        let operands = code.insts.iter_mut().flat_map(|inst| &mut inst.args).chain(code.terminator.args_mut());
        operands.for_each(|operand| *operand = reload.value(editor, *operand));
        code.insts.splice(0..0, reload.loads);
        editor.function[block] = code;
    }
    Some(stranded.iter().map(|(value, _)| variables[value].0).collect())
}

/// The leaves and the guarded operations whose block does not dominate all their users, each with that block.
fn find_stranded(editor: &Editor<'_>, cfg: &Cfg) -> Vec<(Value, BlockId)> {
    let (function, definitions) = (&*editor.function, editor.function.definitions());
    let mut needed_in: Vec<Option<BlockId>> = vec![None; function.graph.len()];
    let need = |needed_in: &mut [Option<BlockId>], value: Value, block: BlockId| {
        let known = &mut needed_in[usize::from(value)];
        *known = Some(known.map_or(block, |other| cfg.common_dominator(other, block)));
    };
    for slot in function.slots().into_iter().filter(|&slot| cfg.rank(function.use_block(slot)).is_some()) {
        need(&mut needed_in, function[slot], function.use_block(slot));
    }
    // A guard names its block as it was before the edit.
    let starts =
        function.numbered_blocks().flat_map(|(id, block)| block.insts.iter().map(move |inst| (inst.anchor, id)));
    let moved: FxHashMap<BlockId, BlockId> =
        starts.filter_map(|(anchor, id)| Some((anchor.filter(|point| point.slot == 0)?.block, id))).collect();
    let mut stranded = Vec::new();
    for value in (0..function.graph.len()).rev().map(Value::from) {
        let Some(mut block) = needed_in[usize::from(value)] else { continue };
        let home = match function.graph[value].guard() {
            Some(guard) => moved.get(&guard).copied().unwrap_or(guard),
            None => function.earliest(value, &definitions).block,
        };
        if !cfg.dominates(home, block) {
            stranded.push((value, home));
            block = home;
        }
        function.graph[value].args().iter().for_each(|&arg| need(&mut needed_in, arg, block));
    }
    stranded
}

/// The operands of one block, over loads of what is not defined on every path to it.
struct Reload<'a> {
    block: BlockId,
    cfg: &'a Cfg,
    variables: &'a FxHashMap<Value, (Value, BlockId)>,
    needs_one: &'a [bool],
    copies: FxHashMap<Value, Value>,
    loads: Vec<Inst>,
}

impl Reload<'_> {
    fn known(&self, value: Value) -> Option<Value> {
        if self.needs_one[usize::from(value)] { self.copies.get(&value).copied() } else { Some(value) }
    }

    fn value(&mut self, editor: &mut Editor<'_>, root: Value) -> Value {
        let mut pending = vec![root];
        while let Some(&value) = pending.last() {
            let node = editor.function.graph[value];
            let stranded = self.variables.get(&value).filter(|(_, home)| !self.cfg.dominates(*home, self.block));
            if self.known(value).is_some() {
                pending.pop();
            } else if let Some(&(variable, _)) = stranded {
                let ty = editor.data_type(value);
                let loaded = editor.emit(&mut self.loads, Action::Load, vec![variable], ty, LineId::default());
                self.copies.insert(value, loaded);
            } else if let Some(&missing) = node.args().iter().find(|&&arg| self.known(arg).is_none()) {
                pending.push(missing);
            } else {
                let copy = editor.function.graph.add(node.map(|arg| self.known(arg).unwrap_or(arg)));
                editor.function.origin(value).into_iter().for_each(|origin| editor.function.set_origin(copy, origin));
                self.copies.insert(value, copy);
            }
        }
        self.known(root).unwrap_or(root)
    }
}
