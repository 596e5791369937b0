//! Writing what debuggers need: lines, scopes, and where each variable of the source is.

use std::collections::VecDeque;

use ::spirv::{NonsemanticShaderDebuginfo100Op as DebugOp, Op as Spv};

use super::function::Writer;
use super::plan::Literal;
use crate::front::spirv::code::{Id, Words, encode};
use crate::ir::{Builder, Line, LineId, Op, Scalar, Type, Value, Watch};

impl<'a> Writer<'a> {
    /// Writes the scope and the line of the next instruction, if they are new.
    pub(super) fn mark_line(&mut self) {
        if self.written_line == self.line {
            return;
        }
        let [old, new] =
            [std::mem::replace(&mut self.written_line, self.line), self.line].map(|it| self.globals.line(it));
        if (old.scope, old.call) != (new.scope, new.call) {
            let operands: Words = [new.scope].into_iter().chain(self.call_site(new.call)).collect();
            match new.scope {
                0 => self.debug_instruction(old.scope, DebugOp::DebugNoScope, &[]),
                scope => self.debug_instruction(scope, DebugOp::DebugScope, &operands),
            }
        }
        if old.marker == new.marker {
            return;
        }
        let marker = self.module.instruction(if new.marker == 0 { old.marker } else { new.marker } as usize);
        match (marker.op(), marker.operands()) {
            (Some(Spv::ExtInst), &[_, _, _, _, source, ..]) if new.marker == 0 => {
                self.debug_instruction(source, DebugOp::DebugNoLine, &[]);
            }
            (Some(Spv::ExtInst), &[ty, _, ref rest @ ..]) => self.write_record(ty, rest),
            _ if new.marker == 0 => encode(&mut self.words, Spv::NoLine, 0, 0, &[]),
            _ => self.words.extend_from_slice(marker.words),
        }
    }

    /// The `DebugInlinedAt` for the line of a call.
    fn call_site(&mut self, call: LineId) -> Option<Id> {
        let outer = |&line: &Line| Some(self.globals.line(line.call));
        let sites = std::iter::successors(Some(self.globals.line(call)), outer).take_while(|line| line.scope != 0);
        sites.collect::<Vec<Line>>().into_iter().rev().fold(None, |outer, Line { number, scope, .. }| {
            let number = self.symbols.constant(Scalar::new(Type::I32, number.into()), false);
            let operands: Words = [number, scope].into_iter().chain(outer).collect();
            let (ty, operands) = self.symbols.debug_instruction(scope, DebugOp::DebugInlinedAt, &operands)?;
            Some(self.symbols.intern(Spv::ExtInst, ty, &operands))
        })
    }

    /// Writes an instruction of the same set as the global debug instruction `sibling`.
    fn debug_instruction(&mut self, sibling: Id, op: DebugOp, operands: &[Id]) {
        if let Some((ty, operands)) = self.symbols.debug_instruction(sibling, op, operands) {
            self.write_record(ty, &operands);
        }
    }

    fn write_record(&mut self, ty: Id, operands: &[u32]) {
        let id = self.symbols.fresh(ty);
        encode(&mut self.words, Spv::ExtInst, ty, id, operands);
    }

    /// Repeats the record that ties the function to its description.
    pub(super) fn write_debug_definition(&mut self) {
        let module = self.module;
        let first_block = module
            .code_of(self.function.tag)
            .take_while(|it| it.op().is_none_or(|op| !rspirv::grammar::reflect::is_block_terminator(op)));
        for inst in first_block.filter(|inst| inst.op() == Some(Spv::ExtInst)) {
            if let &[ty, _, set, op, ..] = inst.operands()
                && module.symbols.is_debug_set(set)
                && op == DebugOp::DebugFunctionDefinition as u32
            {
                self.write_record(ty, &inst.operands()[2..]);
            }
        }
    }

    /// The watches of each block, in order.
    pub(super) fn watches_by_block(&self) -> Vec<VecDeque<&'a Watch>> {
        let mut watches: Vec<&Watch> = self.function.watches.iter().collect();
        watches.sort_by_key(|watch| watch.point.slot);
        let mut blocks = vec![VecDeque::new(); self.function.blocks.len()];
        watches.into_iter().for_each(|watch| blocks[watch.point.block.index()].push_back(watch));
        blocks
    }

    /// Writes the watches that stand before instruction `slot`. One whose value is not computed yet waits, and holds
    /// up those after it, until the block ends.
    pub(super) fn write_watches(&mut self, watches: &mut VecDeque<&Watch>, slot: u32) {
        let is_due = |writer: &Self, watch: &Watch| {
            slot == u32::MAX || (watch.point.slot <= slot && !writer.is_to_come(watch.value))
        };
        while let Some(watch) = watches.front().copied().filter(|watch| is_due(self, watch)) {
            watches.pop_front();
            self.show(watch, watch.value, &mut watch.path.clone());
        }
    }

    /// Whether the block at hand has yet to compute some lane of a value.
    fn is_to_come(&self, value: Value) -> bool {
        let (node, index) = (&self.function.graph[value], usize::from(value));
        match node.op {
            Op::Vec | Op::Mat | Op::Swizzle | Op::Column => node.args().iter().any(|&arg| self.is_to_come(arg)),
            _ => self.ids[index] == 0 && self.schedule.is_live(value) && self.plan.blocks[index] == self.block,
        }
    }

    fn is_at_hand(&self, value: Value) -> bool {
        let (node, index) = (&self.function.graph[value], usize::from(value));
        match (self.plan.literals[index], node.op) {
            (Literal::Constants, _) => true,
            (Literal::Undefs, _) => false,
            (_, Op::Swizzle | Op::Column) => self.is_at_hand(node.args()[0]),
            _ => {
                self.ids[index] != 0
                    && !self.plan.is_remade(value)
                    && self.cfg.dominates(self.plan.blocks[index], self.block)
            }
        }
    }

    /// Shows a value whole if it is computed so, and else each of its lanes that is.
    fn show(&mut self, watch: &Watch, value: Value, path: &mut Vec<u32>) {
        let node = self.function.graph[value];
        if !self.is_at_hand(value) {
            for (&part, index) in node.args().iter().zip(0..).filter(|_| matches!(node.op, Op::Vec | Op::Mat)) {
                path.push(index);
                self.show(watch, part, path);
                path.pop();
            }
            return;
        }
        let is_declarable = self.function.leaf(value).is_some_and(|leaf| leaf.global.is_some())
            || self.function.parameters.contains(&value);
        let Some(foreign) = self.globals.foreign(watch.variable).filter(|_| is_declarable || !watch.is_address) else {
            return;
        };
        let (spelled, op) = (
            self.spelled(watch.variable, &[]),
            if watch.is_address { DebugOp::DebugDeclare } else { DebugOp::DebugValue },
        );
        self.line = watch.line;
        let signed = self.function.graph.ty(value) != Type::OPAQUE && self.sign(value).unwrap_or(false);
        let mut operands: Words = [spelled[0], op as u32, spelled[1], self.whole(value, signed), spelled[2]][..].into();
        operands.extend(path.iter().map(|&index| self.symbols.constant(Scalar::new(Type::I32, index.into()), false)));
        self.mark_line();
        self.write_record(foreign.result_type, &operands);
    }
}
