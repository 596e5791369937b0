//! Reaching into a small local array by selects, where the source had a variable index.
//!
//! ```text
//! before   x = a[i]                        a[i] = y
//! after    x = i < 1 ? a[0] : a[1]         a[0] = i == 0 ? y : a[0];  a[1] = i == 1 ? y : a[1]
//! ```
//!
//! Promotion then keeps the array in values, where a driver would make a tree of branches for each store. An array that
//! is only read so is left, as drivers select there too. An index out of range reads some element, and writes none.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::Ownership;
use crate::analysis::{Pointers, Readiness, escaping_variables, variable_of};
use crate::ir::{
    Action, BlockId, Builder, Cfg, DataType, Editor, Function, Globals, Inst, Mode, Op, Type, TypeId, Value, VariableId,
};

/// The longest array that is tried.
const MAX_ELEMENTS: u32 = 16;

/// An access with one variable index.
struct Indexed {
    /// Where that index is among the operands, and how many values it can have.
    operand: usize,
    count: u32,
    element: TypeId,
}

/// For a variable, whether it has a store with a variable index. `None` if it must stay as it is.
type Usage = Option<bool>;

/// Gives whether any access was replaced.
pub fn select_elements(function: &mut Function, globals: &mut Globals, ownership: &Ownership) -> bool {
    let local = |function: &Function, globals: &Globals, inst: &Inst| {
        variable_of(function, inst.address()?[0]).filter(|&it| ownership.is_alone_with(it, globals))
    };
    if !function.insts().any(|inst| local(function, globals, inst).is_some()) {
        return false;
    }
    let (cfg, ready) = (Cfg::of(function), Readiness::of(function));
    let mut usages: IndexMap<VariableId, Usage, FxBuildHasher> = IndexMap::default();
    for (block, code) in function.numbered_blocks() {
        for (inst, variable) in code.insts.iter().filter_map(|it| Some((it, local(function, globals, it)?))) {
            let is_fixed =
                inst.address().into_iter().flatten().skip(1).all(|&it| function.constant_index(it).is_some());
            let usage = usages.entry(variable).or_insert(Some(false));
            *usage = usage.filter(|_| !inst.feeds_position && inst.action != Action::Address);
            if !is_fixed {
                // A driver that unrolls the loop makes such an index a constant.
                let is_counter = |index: Value| cfg.loop_depth(block) > 0 && follows_loop(&cfg, &ready, block, index);
                let access = indexed(function, globals, inst, variable).filter(|it| !is_counter(inst.args[it.operand]));
                *usage = usage.zip(access).map(|(is_written, _)| is_written || inst.action == Action::Store);
            }
        }
    }
    let escaping = escaping_variables(function, &Pointers::of(function));
    usages.retain(|variable, usage| !escaping.contains(variable) && *usage == Some(true));
    let chosen: FxHashSet<VariableId> = usages.into_keys().collect();
    let mut editor = Editor::new(function, globals);
    for block in editor.function.block_ids().filter(|_| !chosen.is_empty()) {
        let mut code = Vec::new();
        for inst in std::mem::take(&mut editor.function[block].insts) {
            let variable = local(editor.function, editor.globals, &inst).filter(|it| chosen.contains(it));
            match variable.and_then(|it| indexed(editor.function, editor.globals, &inst, it)) {
                Some(access) => spell_out(&mut editor, &inst, &access, &mut code),
                None => code.push(inst),
            }
        }
        editor.function[block].insts = code;
    }
    editor.finish()
}

/// Whether a value can change within the loops around a block.
fn follows_loop(cfg: &Cfg, ready: &Readiness, block: BlockId, value: Value) -> bool {
    cfg.loops_around(block).last().is_some_and(|outermost| ready.is_after(value, BlockId(outermost.0 - 1)))
}

/// A load or a store of a scalar or a vector, whose one variable index picks from a short array.
fn indexed(function: &Function, globals: &Globals, inst: &Inst, variable: VariableId) -> Option<Indexed> {
    let (address, types) = (inst.address()?, &globals.types);
    let (mut ty, mut found) = (globals[variable].ty, None);
    for (&index, operand) in address[1..].iter().zip(inst.args.len() - address.len() + 1..) {
        let fixed = function.constant_index(index);
        if fixed.is_none() {
            let is_plain = matches!(types[ty], DataType::Array { .. }) && function.graph.ty(index) == Type::I32;
            let count = types.part_count(ty).filter(|count| is_plain && (1..=MAX_ELEMENTS).contains(count))?;
            found.replace((operand, count)).is_none().then_some(())?;
        }
        ty = types.part(ty, fixed)?;
    }
    let numeric = types.numeric(ty);
    let is_plain = inst.tag == 0 && inst.result.and_then(|it| function.leaf(it)).is_none_or(|leaf| !leaf.decorated);
    (is_plain && numeric != Type::OPAQUE && !numeric.is_matrix() && numeric.lanes <= Type::MAX_LANES).then_some(())?;
    found.map(|(operand, count)| Indexed { operand, count, element: ty })
}

fn spell_out(editor: &mut Editor<'_>, inst: &Inst, access: &Indexed, code: &mut Vec<Inst>) {
    let (index, is_store, mut chosen) = (inst.args[access.operand], inst.action == Action::Store, None);
    for number in (0..access.count).rev() {
        let (mut args, [this, next]) = (inst.args.clone(), [number, number + 1].map(|it| editor.index(it)));
        args[access.operand] = this;
        let address = &args[usize::from(is_store)..];
        let old = editor.emit(code, Action::Load, address.to_vec(), access.element, inst.line);
        let graph = &mut editor.function.graph;
        if is_store {
            let is_this = graph.op(Op::Ieq, &[index, this], Mode::FREE);
            code.push(Inst::store(graph.op(Op::Bcsel, &[is_this, args[0], old], Mode::FREE), address, inst.line));
        } else {
            let is_reached = graph.op(Op::Ilt, &[index, next], Mode::FREE);
            chosen = Some(chosen.map_or(old, |later| graph.op(Op::Bcsel, &[is_reached, old, later], Mode::FREE)));
        }
    }
    code.extend(inst.anchor.map(Editor::marker));
    inst.result.zip(chosen).into_iter().for_each(|(result, chosen)| editor.replace(result, chosen));
}
