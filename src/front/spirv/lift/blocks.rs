//! Finding a function's blocks and its control flow, before any value is lifted.

use std::ops::Range;

use ::spirv::{LoopControl, Op as Spv};
use rustc_hash::FxHashMap;

use super::Error;
use crate::front::spirv::code::Id;
use crate::front::spirv::symbols::Symbols;
use crate::front::spirv::words::{Instruction, instructions_from};
use crate::ir::{Block, BlockId, Exit, Hint, Merge, Operand, Scalar, Terminator, Value};

/// Where a function's parts are in its module.
pub struct Layout {
    pub parameters: Vec<Id>,
    pub labels: FxHashMap<Id, BlockId>,
    /// For each block, the words after its label.
    pub spans: Vec<Range<usize>>,
}

impl Layout {
    pub fn label(&self, id: Id) -> Result<BlockId, Error> {
        self.labels.get(&id).copied().ok_or(Error::id(id, "is used as a label, and is none of this function"))
    }
}

/// Reads the function in `span`, whose instructions are known to be whole. Its terminators have no operands yet.
pub fn read(words: &[u32], span: Range<usize>, symbols: &Symbols) -> Result<(Layout, Vec<Block>), Error> {
    let mut layout = Layout { parameters: Vec::new(), labels: FxHashMap::default(), spans: Vec::new() };
    let (mut start, mut merge, mut ends) = (None, None, Vec::new());
    for inst in instructions_from(&words[..span.end - 1], span.start).skip(1) {
        match (inst.op(), start) {
            (Some(Spv::Label), None) => {
                layout.labels.insert(inst.words[1], BlockId(ends.len() as u32));
                start = Some(inst.end());
            }
            (Some(Spv::FunctionParameter), None) if ends.is_empty() => layout.parameters.push(inst.words[2]),
            (Some(Spv::Line | Spv::NoLine | Spv::Nop), None) => {}
            (Some(Spv::ExtInst), None) if symbols.is_debug_set(inst.words[3]) => {}
            (Some(Spv::Label | Spv::FunctionParameter), _) | (_, None) => {
                return Err(Error::instruction(inst, "is out of place"));
            }
            (Some(Spv::Variable), _) if !ends.is_empty() => return Err(Error::instruction(inst, "is out of place")),
            (Some(Spv::SelectionMerge | Spv::LoopMerge), _) => merge = Some(inst),
            (Some(op), Some(first)) if rspirv::grammar::reflect::is_block_terminator(op) => {
                layout.spans.push(first..inst.end());
                ends.push((merge.take(), inst));
                start = None;
            }
            _ => {}
        }
    }
    let function = words[span.start + 2];
    if start.is_some() {
        return Err(Error::id(function, "is a function whose last block has no end"));
    }
    let blocks: Vec<Block> =
        ends.into_iter().map(|(merge, exit)| block(merge, exit, &layout, symbols)).collect::<Result<_, _>>()?;
    let named =
        |block: &Block| block.terminator.successors().into_iter().chain(block.merge_block()).chain(block.latch());
    if blocks.iter().flat_map(named).any(|target| target.0 == 0) {
        return Err(Error::id(function, "is a function that branches to its first block"));
    }
    Ok((layout, blocks))
}

fn block(
    merge: Option<Instruction<'_>>,
    exit: Instruction<'_>,
    layout: &Layout,
    symbols: &Symbols,
) -> Result<Block, Error> {
    let (merge, control) = match merge.map(|merge| (merge.op(), merge.operands())) {
        Some((Some(Spv::LoopMerge), &[exit, latch, control, ..])) => {
            (Some(Merge::Loop { exit: layout.label(exit)?, latch: layout.label(latch)? }), control)
        }
        Some((_, &[end, control, ..])) => (Some(Merge::Selection(layout.label(end)?)), control),
        _ => (None, 0),
    };
    let unknown = Value::from(0);
    let terminator = match (exit.op(), exit.operands()) {
        (Some(Spv::Branch), &[target, ..]) => Terminator::Jump(layout.label(target)?),
        (Some(Spv::BranchConditional), &[_, yes, no, ..]) => {
            Terminator::Branch { condition: unknown, targets: [layout.label(yes)?, layout.label(no)?] }
        }
        (Some(Spv::Switch), &[selector, default, ref cases @ ..]) => {
            let ty = symbols.numeric(selector);
            let cases = cases.chunks_exact(usize::from(ty.bits.div_ceil(32)) + 1);
            if !ty.is_scalar() || !Operand::Int.admits(ty) || !cases.remainder().is_empty() {
                return Err(Error::instruction(exit, "has cases that do not fit its selector"));
            }
            let cases = cases.filter_map(<[u32]>::split_last).map(|(&label, literal)| {
                let bits = literal.iter().rev().fold(0, |high, &low| high << 32 | u64::from(low));
                Ok((bits & Scalar::mask(ty.bits), layout.label(label)?))
            });
            Terminator::Switch {
                selector: unknown,
                cases: cases.collect::<Result<_, _>>()?,
                default: layout.label(default)?,
            }
        }
        (Some(Spv::Return | Spv::ReturnValue), _) => Terminator::Exit(Exit::Return, Vec::new()),
        (Some(Spv::Unreachable), _) => Terminator::Exit(Exit::Unreachable, Vec::new()),
        _ => Terminator::Exit(Exit::Kill, Vec::new()),
    };
    Ok(Block { terminator, merge, hint: hint(control), ..Block::default() })
}

/// The hint in a loop's control mask. `Flatten` and `DontFlatten` are the same two bits of a selection's.
fn hint(control: u32) -> Option<Hint> {
    let hints = [(LoopControl::UNROLL, Hint::Dissolve), (LoopControl::DONT_UNROLL, Hint::Keep)];
    hints.into_iter().find(|(bit, _)| control & bit.bits() != 0).map(|(_, hint)| hint)
}
