//! Which words of an instruction are ids, from rspirv's tables.

use std::sync::LazyLock;

use ::spirv::{MemoryAccess, Op};
use rspirv::grammar::{INSTRUCTION_TABLE, LogicalOperand, OperandKind as Kind, OperandQuantifier as Quantifier};

use super::words::{Instruction, string_length};
use crate::front::spirv::code::Id;

/// The grammar of an opcode, if it is a known one.
pub fn entry(opcode: u32) -> Option<&'static rspirv::grammar::Instruction<'static>> {
    // rspirv's own lookup is a linear search, and `Op::from_u32` a long chain of comparisons.
    static BY_OPCODE: LazyLock<Vec<Option<&rspirv::grammar::Instruction<'_>>>> = LazyLock::new(|| {
        let highest = INSTRUCTION_TABLE.iter().map(|entry| entry.opcode as usize).max().unwrap_or(0);
        let mut table = vec![None; highest + 1];
        INSTRUCTION_TABLE.iter().for_each(|entry| table[entry.opcode as usize] = Some(entry));
        table
    });
    *BY_OPCODE.get(opcode as usize)?
}

/// An opcode's name, without its `Op`.
pub fn name(op: Op) -> &'static str {
    entry(op as u32).map_or("Unknown", |entry| entry.opname)
}

/// An instruction, split at its result.
#[derive(Clone, Copy)]
pub struct Parts<'a> {
    pub op: Op,
    pub ty: Option<Id>,
    pub result: Option<Id>,
    pub args: &'a [u32],
    kinds: &'static [LogicalOperand],
}

impl<'a> Parts<'a> {
    /// `None` if the opcode is unknown, or the result is missing.
    pub fn of(inst: Instruction<'a>) -> Option<Self> {
        let entry = entry(inst.opcode())?;
        let (mut args, mut kinds) = (inst.operands(), entry.operands);
        let mut take = |kind: Kind| match kinds.split_first() {
            Some((first, rest)) if first.kind == kind => {
                kinds = rest;
                args.split_off_first().copied().map(Some)
            }
            _ => Some(None),
        };
        let (ty, result) = (take(Kind::IdResultType)?, take(Kind::IdResult)?);
        Some(Self { op: entry.opcode, ty, result, args, kinds })
    }

    /// Calls `visit` with the index in `args` of each id, but for the labels of a switch's cases. `None` if an
    /// operand is missing.
    pub fn visit_ids(self, mut visit: impl FnMut(usize)) -> Option<()> {
        let (args, mut kinds, mut at) = (self.args, self.kinds, 0);
        if self.op == Op::SpecConstantOp {
            (kinds, at) = (entry(*args.first()?)?.operands.get(2..)?, 1);
        }
        for operand in kinds {
            if at >= args.len() {
                return (operand.quantifier != Quantifier::One).then_some(());
            }
            loop {
                at += 1;
                match operand.kind {
                    Kind::IdRef | Kind::IdScope | Kind::IdMemorySemantics | Kind::PairIdRefIdRef => visit(at - 1),
                    Kind::PairIdRefLiteralInteger => {
                        visit(at - 1);
                        at += 1;
                    }
                    Kind::LiteralString => at += string_length(&args[at - 1..])? - 1,
                    Kind::MemoryAccess => {
                        let flags = MemoryAccess::from_bits_retain(args[at - 1]);
                        let with_id = MemoryAccess::MAKE_POINTER_AVAILABLE
                            | MemoryAccess::MAKE_POINTER_VISIBLE
                            | MemoryAccess::ALIAS_SCOPE_INTEL_MASK
                            | MemoryAccess::NO_ALIAS_INTEL_MASK;
                        let first = at + usize::from(flags.contains(MemoryAccess::ALIGNED));
                        at = first + (flags & with_id).bits().count_ones() as usize;
                        args.get(first..at)?;
                        (first..at).for_each(&mut visit);
                    }
                    Kind::Decoration | Kind::ExecutionMode
                        if !matches!(self.op, Op::DecorateId | Op::ExecutionModeId | Op::MemberDecorateIdEXT) => {}
                    Kind::Decoration
                    | Kind::ExecutionMode
                    | Kind::ImageOperands
                    | Kind::TensorAddressingOperands
                    | Kind::TensorOperands => {
                        // All that follows these is ids.
                        (at..args.len()).for_each(&mut visit);
                        at = args.len();
                    }
                    _ => {}
                }
                if operand.quantifier != Quantifier::ZeroOrMore || at >= args.len() {
                    break;
                }
            }
        }
        Some(())
    }
}
