//! Reading one function into blocks, and checking what the passes rely on.

use std::ops::Range;

use ::spirv::{NonsemanticShaderDebuginfo100Op as DebugOp, Op};
use rustc_hash::FxHashMap;

use super::grammar::Parts;
use super::words::{Instruction, instructions_from};
use super::{Error, MAX_NESTING, unknown};
use crate::ir::{BlockId, Merge};
use crate::prepare::{Block, Body, Id, Inst, Marks, Phi, Place, Symbols, tidy};

/// Reads the function in `span`, whose instructions are known to be whole.
pub fn read(words: &[u32], span: Range<usize>, symbols: &mut Symbols) -> Result<Body, Error> {
    let insts = || instructions_from(&words[..span.end - 1], span.start);
    let labels = insts().filter(|inst| inst.op() == Some(Op::Label)).map(|label| label.words[1]);
    let header =
        Inst::new(Op::Function, words[span.start + 1], words[span.start + 2], &[], &words[span.start + 3..][..2]);
    let mut reader = Reader {
        symbols,
        labels: labels.zip((0..).map(BlockId)).collect(),
        body: Body { header, parameters: Vec::new(), blocks: Vec::new() },
        block: None,
        place: Place::default(),
    };
    insts().skip(1).try_for_each(|inst| reader.read(inst))?;
    let Reader { mut body, block, .. } = reader;
    let id = body.header.result;
    if block.is_some() {
        return Err(Error::id(id, "is a function whose last block has no end"));
    }
    if body.blocks.iter().flat_map(Block::structural_successors).any(|target| target.0 == 0) {
        return Err(Error::id(id, "is a function that branches to its first block"));
    }
    if !body.blocks.is_empty() {
        tidy(&mut body, symbols);
        if body.nesting() > MAX_NESTING {
            return Err(Error::TooLarge { what: "nesting of control flow", limit: MAX_NESTING });
        }
        check_dominance(&mut body, symbols)?;
    }
    Ok(body)
}

struct Reader<'a> {
    symbols: &'a Symbols,
    labels: FxHashMap<Id, BlockId>,
    body: Body,
    /// The block that has begun.
    block: Option<Block>,
    place: Place,
}

impl Reader<'_> {
    fn label(&self, id: Id) -> Result<BlockId, Error> {
        self.labels.get(&id).copied().ok_or(Error::id(id, "is used as a label, and is none of this function"))
    }

    fn read(&mut self, source: Instruction<'_>) -> Result<(), Error> {
        if unknown::is_unknown(source, self.symbols) {
            let block = self.block.as_mut().ok_or_else(|| Error::instruction(source, "is out of place"))?;
            block.insts.push(unknown::read(source, self.symbols).at(self.place));
            return Ok(());
        }
        let parts = Parts::of(source).ok_or(Error::CutShort)?;
        let (ty, result) = (parts.ty.unwrap_or(0), parts.result.unwrap_or(0));
        let mut inst = Inst { op: parts.op, ty, result, args: parts.args.into(), id_mask: 0, place: self.place };
        parts.visit_ids(|index| inst.id_mask |= 1 << index.min(31));
        if self.takes_note_of(&inst, source.offset) {
            return Ok(());
        }
        match (inst.op, self.block.take()) {
            (Op::Label, None) => self.block = Some(Block::default()),
            (Op::FunctionParameter, None) if self.body.blocks.is_empty() => self.body.parameters.push(result),
            (Op::Label | Op::FunctionParameter, ..) | (.., None) => {
                return Err(Error::instruction(source, "is out of place"));
            }
            (.., Some(mut block)) if rspirv::grammar::reflect::is_block_terminator(inst.op) => {
                self.end(&mut block, inst, source)?;
                self.body.blocks.push(block);
                self.place = Place::default();
            }
            (.., Some(mut block)) => {
                self.add(&mut block, inst, source)?;
                self.block = Some(block);
            }
        }
        Ok(())
    }

    /// Whether an instruction is dealt with by noting the position that it gives, if any.
    fn takes_note_of(&mut self, inst: &Inst, offset: usize) -> bool {
        let operand =
            |index: usize| inst.args.get(index).copied().filter(|&id| self.symbols[id].offset != 0).unwrap_or(0);
        match (inst.op, self.symbols.extended(inst, Marks::DEBUG_INFO).and_then(DebugOp::from_u32)) {
            (Op::Line, _) | (_, Some(DebugOp::DebugLine)) => self.place.line = offset as u32,
            (Op::NoLine, _) | (_, Some(DebugOp::DebugNoLine)) => self.place.line = 0,
            (_, Some(DebugOp::DebugScope | DebugOp::DebugNoScope)) => {
                (self.place.scope, self.place.inlined_at) = (operand(2), operand(3))
            }
            // Showing a variable's value is not worth keeping its arithmetic for.
            (Op::Nop, _) | (_, Some(DebugOp::DebugValue)) => {}
            _ => return false,
        }
        true
    }

    fn add(&self, block: &mut Block, inst: Inst, source: Instruction<'_>) -> Result<(), Error> {
        let args = &inst.args;
        match inst.op {
            Op::Phi => {
                let edges = args.as_chunks().0.iter().map(|&[value, from]| Ok((self.label(from)?, value)));
                block.phis.push(Phi { ty: inst.ty, result: inst.result, incoming: edges.collect::<Result<_, _>>()? });
            }
            Op::SelectionMerge => {
                (block.merge, block.hints) = (Some(Merge::Selection(self.label(args[0])?)), args[1..].into());
            }
            Op::LoopMerge => {
                block.merge = Some(Merge::Loop { exit: self.label(args[0])?, latch: self.label(args[1])? });
                block.hints = args[2..].into();
            }
            Op::FunctionCall if self.symbols[args[0]].op != Op::Function => {
                return Err(Error::id(args[0], "is called, and is no function"));
            }
            Op::Variable if !self.body.blocks.is_empty() => return Err(Error::instruction(source, "is out of place")),
            _ => block.insts.push(inst),
        }
        Ok(())
    }

    fn end(&self, block: &mut Block, mut exit: Inst, source: Instruction<'_>) -> Result<(), Error> {
        let labels: Vec<Id> = match exit.op {
            Op::Branch => exit.args.drain(..).take(1).collect(),
            Op::BranchConditional => exit.args.drain(1..3).collect(),
            Op::Switch => {
                let selector = self.symbols.numeric(exit.args[0]);
                let width = usize::from(selector.bits.div_ceil(32));
                let cases = exit.args[2..].chunks_exact(width + 1);
                if width == 0 || !cases.remainder().is_empty() {
                    return Err(Error::instruction(source, "has cases that do not fit its selector"));
                }
                let labels = [exit.args[1]].into_iter().chain(cases.clone().map(|case| case[width])).collect();
                exit.args = exit.args[..1].iter().chain(cases.flat_map(|case| &case[..width])).copied().collect();
                labels
            }
            _ => Vec::new(),
        };
        if !labels.is_empty() {
            exit.id_mask = 1;
        }
        block.targets = labels.into_iter().map(|label| self.label(label)).collect::<Result<_, _>>()?;
        block.exit = exit;
        Ok(())
    }
}

/// A word of an unknown instruction that fails the check is a literal, and is marked as one.
fn check_dominance(body: &mut Body, symbols: &Symbols) -> Result<(), Error> {
    let (cfg, mut definitions) = (body.cfg(), body.definitions());
    definitions.extend(body.parameters.iter().map(|&parameter| (parameter, (BlockId(0), 0))));
    let check = |id: Id, block: BlockId, index: usize| {
        let is_global = symbols[id].offset != 0 || symbols[id].op == Op::Function;
        let precedes =
            |&(home, at): &(BlockId, usize)| if home == block { at < index } else { cfg.dominates(home, block) };
        if is_global || definitions.get(&id).is_some_and(precedes) {
            return Ok(());
        }
        Err(Error::id(id, "is used where it is not defined on every path"))
    };
    for block in body.block_ids() {
        for &(from, value) in body[block].phis.iter().flat_map(|phi| &phi.incoming) {
            check(value, from, usize::MAX)?;
        }
        for (inst, index) in body[block].insts.iter_mut().zip(1..).filter(|(inst, _)| inst.op == Inst::UNKNOWN) {
            let literals = inst.args.iter().zip(0..).filter(|&(&word, _)| check(word, block, index).is_err());
            inst.id_mask &= !literals.map(|(_, at): (_, u32)| 1 << at).sum::<u32>();
        }
        for (inst, index) in body[block].all_insts().zip(1..) {
            inst.ids().try_for_each(|id| check(id, block, index))?;
        }
    }
    Ok(())
}
