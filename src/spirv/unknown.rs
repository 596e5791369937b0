//! Instructions of a function whose operands cannot be told apart: those with an opcode newer than the grammar,
//! and those of an unknown instruction set.
//!
//! Such an instruction is written back word for word. Each word may be an id, so whatever has that number keeps
//! it, and the arithmetic around is optimized as usual. Nothing in the module is inlined, which would rename.

use ::spirv::Op;

use super::Module;
use super::words::Instruction;
use crate::prepare::{Inst, Marks, Symbols};

/// Every word needs a bit of its own in [`Inst::id_mask`].
const MAX_LENGTH: usize = 31;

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
    let words = Some(module.instruction(offset).operands().to_vec()).filter(|words| words.len() < MAX_LENGTH)?;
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

/// The instruction, with all its words as operands. Those that are the numbers of values count as ids.
pub fn read(source: Instruction<'_>, symbols: &Symbols) -> Inst {
    let (ty, result) = match *source.operands() {
        [ty, result, ..] if symbols[result].op == Op::ExtInst && symbols[result].ty == ty => (ty, result),
        _ => (0, 0),
    };
    let values = source.words.iter().zip(0..).skip(if result == 0 { 1 } else { 3 });
    let id_mask = values.filter(|&(&id, _)| symbols[id].ty != 0).map(|(_, index): (_, u32)| 1 << index).sum();
    Inst { id_mask, ..Inst::new(Inst::UNKNOWN, ty, result, source.words, &[]) }
}
