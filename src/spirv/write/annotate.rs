//! Names, decorations and source positions for what is written.

use ::spirv::{Decoration, NonsemanticShaderDebuginfo100Op as DebugOp, Op as Spv};

use super::function::Writer;
use super::select::Form;
use crate::ir::{Builder, Freedoms, Type};
use crate::prepare::{Id, encode};
use crate::spirv::floats;
use crate::spirv::words::string_length;

impl Writer<'_> {
    /// Says of a result what its mode has other than the function's default.
    pub(super) fn spell_mode(&mut self, id: Id, form: &Form, ty: Type) {
        let Some(mode) = form.mode.or_else(|| self.lifted.controls.mode_without_rounding(ty)) else { return };
        let types = form.args.iter().filter_map(|arg| Some(self.function.graph.ty(arg.value()?))).chain([ty]);
        let said = if form.minds_nan() { Freedoms::NNAN } else { Freedoms::empty() };
        let (granted, default) = (mode.granted | said, self.lifted.controls.granted(types) | said);
        if self.module.has_fast_math_modes && granted != default {
            self.decorate(id, &[Decoration::FPFastMathMode as u32, floats::flags_of(mode.granted)]);
        } else if !granted.contains(default) {
            self.decorate(id, &[Decoration::NoContraction as u32]);
        }
        if mode.relaxed {
            self.decorate(id, &[Decoration::RelaxedPrecision as u32]);
        }
    }

    fn decorate(&mut self, id: Id, decoration: &[u32]) {
        encode(&mut self.additions.decorations, Spv::Decorate, 0, id, decoration);
    }

    /// Gives `id` the name of `like`, if that has one.
    pub(super) fn name(&mut self, id: Id, like: Id) {
        let offset = self.symbols[like].name as usize;
        let text = &self.module.words()[offset..];
        if let Some(length) = (offset != 0).then(|| string_length(text)).flatten() {
            encode(&mut self.additions.names, Spv::Name, 0, id, &text[..length]);
        }
    }

    /// An id that inlining made needs its own name and decorations.
    pub(super) fn annotate_copy(&mut self, id: Id) {
        if self.symbols[id].source != id {
            self.name(id, id);
            for decoration in self.module.decorations(id) {
                self.additions.decorations.extend([decoration.words[0], id].iter().chain(&decoration.words[2..]));
            }
        }
    }

    /// Writes the scope and the line of the next instruction, if they are new.
    pub(super) fn mark_place(&mut self) {
        let (old, new) = (std::mem::replace(&mut self.written_place, self.place), self.place);
        match (new.scope, new.inlined_at) {
            unchanged if unchanged == (old.scope, old.inlined_at) => {}
            (0, _) => self.debug_instruction(old.scope, DebugOp::DebugNoScope, &[]),
            (scope, 0) => self.debug_instruction(scope, DebugOp::DebugScope, &[scope]),
            (scope, call) => self.debug_instruction(scope, DebugOp::DebugScope, &[scope, call]),
        }
        if old.line == new.line {
            return;
        }
        let marker = self.module.instruction(if new.line == 0 { old.line } else { new.line } as usize);
        match (marker.op(), marker.operands()) {
            (Some(Spv::ExtInst), &[_, _, _, _, source, ..]) if new.line == 0 => {
                self.debug_instruction(source, DebugOp::DebugNoLine, &[]);
            }
            (Some(Spv::ExtInst), &[ty, _, ref rest @ ..]) => {
                encode(&mut self.words, Spv::ExtInst, ty, self.symbols.fresh(ty), rest)
            }
            _ if new.line == 0 => encode(&mut self.words, Spv::NoLine, 0, 0, &[]),
            _ => self.words.extend_from_slice(marker.words),
        }
    }

    /// Writes an instruction of the same set as the global debug instruction `sibling`.
    fn debug_instruction(&mut self, sibling: Id, op: DebugOp, operands: &[Id]) {
        if let Some((ty, operands)) = self.symbols.debug_instruction(sibling, op, operands) {
            encode(&mut self.words, Spv::ExtInst, ty, self.symbols.fresh(ty), &operands);
        }
    }
}
