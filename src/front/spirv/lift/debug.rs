//! Lifting source positions, and what debuggers are told of variables. None of it enters the skeleton, so it changes
//! no code.

use ::spirv::{NonsemanticShaderDebuginfo100Op as DebugOp, Op as Spv};

use super::Lifter;
use crate::front::spirv::code::{Id, Inst};
use crate::front::spirv::symbols::Marks;
use crate::ir::{Line, LineId, Point, Watch, Word};

/// How many calls deep the source's own inlining is followed.
const MAX_CALL_SITES: usize = 32;

impl Lifter<'_, '_> {
    /// Whether an instruction is dealt with by noting what it tells debuggers, if anything.
    pub(super) fn takes_note_of(&mut self, inst: &Inst<'_>, offset: usize) -> bool {
        let symbols = self.symbols;
        let global = |index: usize| inst.args.get(index).copied().filter(|&id| symbols[id].offset != 0).unwrap_or(0);
        let debug = symbols.extended(inst, Marks::DEBUG_INFO);
        if debug.is_none() && !matches!(inst.op, Spv::Line | Spv::NoLine) {
            return inst.op == Spv::Nop;
        }
        let (line, marker) = (self.declarations.globals.line(self.here.line), offset as u32);
        let line = match (inst.op, debug.and_then(DebugOp::from_u32)) {
            (Spv::Line, _) => Line { marker, number: inst.args[1], ..line },
            (_, Some(DebugOp::DebugLine)) => match symbols.index(global(3)) {
                // Old compilers write a line 0 where they mean none.
                Some(0) => Line { marker: 0, number: 0, ..line },
                number => Line { marker, number: number.unwrap_or(0), ..line },
            },
            (Spv::NoLine, _) | (_, Some(DebugOp::DebugNoLine)) => Line { marker: 0, number: 0, ..line },
            (_, Some(DebugOp::DebugScope | DebugOp::DebugNoScope)) => {
                Line { scope: global(2), call: self.call_site(global(3), MAX_CALL_SITES), ..line }
            }
            (_, Some(op @ (DebugOp::DebugDeclare | DebugOp::DebugValue))) => {
                self.watch(inst, op == DebugOp::DebugDeclare);
                line
            }
            _ => line,
        };
        self.here.line = self.declarations.globals.add_line(line);
        true
    }

    /// The line of a `DebugInlinedAt`.
    fn call_site(&mut self, id: Id, depth: usize) -> LineId {
        let (&[_, _, number, scope, ref outer @ ..], 1..) = (self.symbols.operands(id), depth) else {
            return LineId::default();
        };
        let call = self.call_site(outer.first().copied().unwrap_or(0), depth - 1);
        self.declarations.globals.add_line(Line {
            number: self.symbols.index(number).unwrap_or(0),
            marker: 0,
            scope,
            call,
        })
    }

    fn watch(&mut self, inst: &Inst<'_>, is_address: bool) -> Option<()> {
        let &[set, _, variable, value, expression, ref indices @ ..] = inst.args else { return None };
        let path = indices.iter().map(|&index| self.symbols.index(index)).collect::<Option<_>>()?;
        // A pointer that nothing else needs as a value must not become one.
        let is_global = |id: Id| self.symbols[id].offset != 0;
        (is_global(variable) && is_global(expression) && !self.pointers.contains_key(&value)).then_some(())?;
        let value = self.value(value).ok()?;
        let variable = self.spell(0, inst.ty, [set, variable, expression].map(Word::Fixed).into_iter().collect());
        let point = Point { block: self.here.block, slot: self.here.slot };
        self.function.watches.push(Watch { variable, path, value, is_address, point, line: self.here.line });
        Some(())
    }
}
