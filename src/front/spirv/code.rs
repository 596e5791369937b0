//! One instruction of a function as the reader sees it, and writing one.

use ::spirv::{MemoryAccess, Op};
use smallvec::SmallVec;

use super::grammar::Parts;
use super::words::Instruction;

/// A SPIR-V id. 0 is none.
pub type Id = u32;

/// The operands of one instruction.
pub type Words = SmallVec<[u32; 5]>;

/// An instruction whose opcode is known.
#[derive(Clone, Copy, Debug)]
pub struct Inst<'a> {
    pub op: Op,
    pub ty: Id,
    pub result: Id,
    /// The operands after the result.
    pub args: &'a [u32],
    /// One bit for each operand that is an id. The top bit stands for all later operands too.
    id_mask: u32,
}

impl<'a> Inst<'a> {
    /// `None` if the opcode is unknown, or an operand is missing.
    pub fn of(source: Instruction<'a>) -> Option<Self> {
        let (parts, mut id_mask) = (Parts::of(source)?, 0);
        parts.visit_ids(|index| id_mask |= 1 << index.min(31))?;
        Some(Self {
            op: parts.op,
            ty: parts.ty.unwrap_or(0),
            result: parts.result.unwrap_or(0),
            args: parts.args,
            id_mask,
        })
    }

    pub fn is_id(&self, index: usize) -> bool {
        self.id_mask >> index.min(31) & 1 == 1
    }

    pub fn ids(&self) -> impl Iterator<Item = Id> {
        self.args.iter().enumerate().filter(|(index, _)| self.is_id(*index)).map(|(_, &id)| id)
    }

    /// The memory operands of a load or a store.
    pub fn memory_operands(&self) -> &'a [u32] {
        &self.args[if self.op == Op::Load { 1 } else { 2 }..]
    }

    /// Whether a load or a store asks for no more than an alignment or a cache hint.
    pub fn is_plain_access(&self) -> bool {
        let harmless = MemoryAccess::ALIGNED | MemoryAccess::NONTEMPORAL;
        self.memory_operands().first().is_none_or(|flags| flags & !harmless.bits() == 0)
    }
}

/// Appends an instruction. A type or a result of 0 is left out.
pub fn encode(words: &mut Vec<u32>, op: Op, ty: Id, result: Id, operands: &[u32]) {
    let start = words.len();
    words.push(0);
    words.extend([ty, result].into_iter().filter(|&id| id != 0));
    words.extend_from_slice(operands);
    words[start] = ((words.len() - start) as u32) << 16 | op as u32;
}
