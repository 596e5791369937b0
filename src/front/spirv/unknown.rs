//! Instructions of a function whose operands cannot be told apart: those with an opcode newer than the grammar,
//! and those of an unknown instruction set.
//!
//! Such an instruction is written back word for word. Each word may be an id, so whatever has that number keeps
//! it, and the arithmetic around is optimized as usual. Nothing in the module is inlined, which would rename.

use ::spirv::Op;

use super::Module;
use super::words::Instruction;
use crate::front::spirv::code::Id;
use crate::front::spirv::symbols::{Marks, Symbols};

/// What its spelling has for an opcode.
pub const OPCODE: u32 = u32::MAX;

pub fn is_unknown(inst: Instruction<'_>, symbols: &Symbols) -> bool {
    match (inst.op(), inst.operands()) {
        (Some(Op::ExtInst), &[_, _, set, ..]) => symbols[set].marks.contains(Marks::UNKNOWN_SET),
        (op, _) => op.is_none(),
    }
}

/// What the module is left alone for, if this instruction cannot be worked around.
pub fn describe(inst: Instruction<'_>) -> String {
    match inst.op() {
        Some(_) => "it uses an unknown instruction set".into(),
        None => format!("it has the unknown opcode {}", inst.opcode()),
    }
}

/// Defines the instruction's result, and pins what it may name. `None` if that may be code, which can move.
pub fn pin(offset: usize, module: &mut Module) -> Option<()> {
    let words = module.instruction(offset).operands().to_vec();
    let symbols = &mut module.symbols;
    if let [ty, result, ..] = words[..]
        && symbols[ty].op.is_type()
        && let Some(symbol) =
            symbols.table.get_mut(result as usize).filter(|symbol| result != 0 && symbol.op == Op::Nop)
    {
        (symbol.op, symbol.ty, symbol.source) = (Op::ExtInst, ty, result);
    }
    for id in words {
        let is_entry_point = module.entry_points.iter().any(|entry| entry.function == id);
        match symbols[id].op {
            Op::Function if is_entry_point => {}
            Op::Function | Op::Label => return None,
            _ if symbols[id].ty != 0 && symbols[id].offset == 0 => symbols.table[id as usize].marks |= Marks::PINNED,
            _ => {}
        }
    }
    Some(())
}

/// The id that the instruction seems to define.
pub fn result(source: Instruction<'_>, symbols: &Symbols) -> Option<Id> {
    match *source.operands() {
        [ty, result, ..] if symbols[result].op == Op::ExtInst && symbols[result].ty == ty => Some(result),
        _ => None,
    }
}
