//! Writing the instructions of the skeleton.

use ::spirv::{Op as Spv, StorageClass};

use super::function::Writer;
use super::plan::is_written;
use crate::front::spirv::code::{Id, Words};
use crate::front::spirv::unknown;
use crate::ir::{Action, Builder, ForeignId, Inst, Type, Value, Word};

impl Writer<'_> {
    pub(super) fn write_inst(&mut self, inst: &Inst) {
        if is_written(inst) && inst.action != Action::Declare && !inst.result.is_some_and(|it| self.plan.is_remade(it))
        {
            self.line = inst.line;
            self.write_here(inst);
        }
    }

    /// An image or a sampler, made in the block at hand.
    pub(super) fn handle(&mut self, value: Value) -> Id {
        let key = (value, 0, false);
        if let Some(&(_, id)) = self.derived.get(&key).filter(|(block, _)| *block == self.block) {
            return id;
        }
        self.write_here(&self.plan.remade[&value].0.clone());
        self.derived.insert(key, (self.block, self.ids[usize::from(value)]));
        self.ids[usize::from(value)]
    }

    fn write_here(&mut self, inst: &Inst) {
        let (function, args, signs) = (self.function, &inst.args[..], self.operand_signs(self.function, inst));
        let operand = |writer: &mut Self, at: usize| writer.whole(args[at], signs[at].unwrap_or(false));
        let mut void = 0;
        let (opcode, operands): (u32, Words) = match inst.action {
            Action::Declare => return,
            Action::Load => {
                (Spv::Load as u32, [self.pointer(args)].into_iter().chain(self.spelled(inst.tag, &[])).collect())
            }
            Action::Store => {
                let operands = [self.pointer(&args[1..]), operand(self, 0)];
                (Spv::Store as u32, operands.into_iter().chain(self.spelled(inst.tag, &[])).collect())
            }
            Action::Address => (Spv::AccessChain as u32, self.chain(args).0),
            Action::Construct => {
                (Spv::CompositeConstruct as u32, (0..args.len()).map(|at| operand(self, at)).collect())
            }
            Action::Extract | Action::Insert => {
                let (values, [fixed, dynamic]) = match inst.action {
                    Action::Extract => (1, [Spv::CompositeExtract, Spv::VectorExtractDynamic]),
                    _ => (2, [Spv::CompositeInsert, Spv::VectorInsertDynamic]),
                };
                let mut operands: Words = (0..values).map(|at| operand(self, at)).collect();
                // A lane that was chosen by a variable may be out of range, which only a variable can say.
                if function.graph.ty(args[values - 1]) == Type::OPAQUE {
                    operands.extend(args[values..].iter().filter_map(|&index| function.constant_index(index)));
                    (fixed as u32, operands)
                } else {
                    operands.reverse();
                    operands.push(self.index(args[values], function.graph.part_count(args[values - 1]).into()));
                    (dynamic as u32, operands)
                }
            }
            Action::Copy => {
                let (id, ty) = (operand(self, 0), inst.result.map(|result| self.type_of(result)));
                let op = if Some(self.symbols[id].ty) == ty { Spv::CopyObject } else { Spv::CopyLogical };
                (op as u32, Words::from_elem(id, 1))
            }
            Action::Call(callee) => {
                void = self.module.signature(callee)[0];
                (
                    Spv::FunctionCall as u32,
                    [callee].into_iter().chain((0..args.len()).map(|at| operand(self, at))).collect(),
                )
            }
            Action::Foreign => {
                let foreign = self.globals.foreign(inst.tag).expect("the reader spells each foreign instruction");
                (foreign.opcode, self.spelled(inst.tag, args))
            }
        };
        self.mark_line();
        if opcode == unknown::OPCODE {
            inst.result
                .into_iter()
                .for_each(|it| self.ids[usize::from(it)] = function.leaf(it).map_or(0, |leaf| leaf.tag));
            return self.words.extend_from_slice(&operands);
        }
        let (ty, result) = match inst.result {
            Some(result) => self.define(result),
            None => (void, if void == 0 { 0 } else { self.symbols.fresh(void) }),
        };
        self.write_words(opcode, ty, result, &operands);
    }

    /// The words that a tag stands for, with these operands among them.
    pub(super) fn spelled(&mut self, tag: ForeignId, args: &[Value]) -> Words {
        let words = self.globals.foreign(tag).into_iter().flat_map(|foreign| &foreign.words);
        let word = |word: &Word| match *word {
            Word::Fixed(word) => word,
            Word::Operand { index, signed } => self.whole(args[usize::from(index)], signed),
        };
        words.map(word).collect()
    }

    /// An index into something with `count` parts, if that is fixed.
    fn index(&mut self, index: Value, count: Option<u32>) -> Id {
        let ty = self.function.graph.ty(index);
        // Translators to other languages read a narrow signed index as negative.
        let id = self.whole(index, ty.bits == 32 && self.sign(index).unwrap_or(false));
        // Code that never runs may be out of range, and stays valid only as long as the index is no constant.
        let is_outside = |bits: u64| bits >= count.unwrap_or(i32::MAX as u32).into();
        match self.function.graph[index].constant() {
            Some(constant) if is_outside(constant.bits) => self.emit(Spv::CopyObject, ty, false, &[id]),
            _ => id,
        }
    }

    /// The operands of the access chain for an address, and the type of its result.
    fn chain(&mut self, address: &[Value]) -> (Words, Id) {
        let root = self.whole(address[0], false);
        let (class, mut ty) = self.symbols.pointee(root).unwrap_or((StorageClass::Function, 0));
        let mut operands = Words::from_elem(root, 1);
        for &index in &address[1..] {
            operands.push(self.index(index, self.symbols.part_count(ty)));
            ty = self.symbols.part(ty, self.function.constant_index(index)).unwrap_or(ty);
        }
        (operands, self.symbols.pointer(class, ty))
    }

    /// The id of a pointer to an address.
    fn pointer(&mut self, address: &[Value]) -> Id {
        if let [whole] = *address {
            return self.whole(whole, false);
        }
        let (operands, ty) = self.chain(address);
        if let Some(&(_, id)) = self.chains.get(&operands).filter(|(block, _)| *block == self.block) {
            return id;
        }
        let id = self.symbols.fresh(ty);
        self.mark_line();
        self.write_words(Spv::AccessChain as u32, ty, id, &operands);
        self.chains.insert(operands, (self.block, id));
        id
    }
}
