//! Names and decorations for what is written.

use ::spirv::{Decoration, Op as Spv};

use super::function::Writer;
use super::select::Form;
use crate::front::spirv::code::{Id, encode};
use crate::front::spirv::floats;
use crate::front::spirv::symbols::Marks;
use crate::front::spirv::words::string_length;
use crate::ir::{Builder, Freedoms, Type};

impl Writer<'_> {
    /// Says of a result what its mode has other than the function's default.
    pub(super) fn spell_mode(&mut self, id: Id, form: &Form, ty: Type) {
        let Some(mode) = form.mode.or_else(|| self.controls.mode_without_rounding(ty)) else { return };
        let types = form.args.iter().filter_map(|arg| Some(self.function.graph.ty(arg.value()?))).chain([ty]);
        let said = if form.minds_nan() { Freedoms::NNAN } else { Freedoms::empty() };
        let (granted, default) = (mode.granted | said, self.controls.granted(types) | said);
        if self.module.has_fast_math_modes && granted != default {
            self.decorate(id, &[Decoration::FPFastMathMode as u32, floats::flags_of(mode.granted)]);
        } else if !granted.contains(default) {
            self.decorate(id, &[Decoration::NoContraction as u32]);
        }
        if mode.relaxed {
            self.decorate(id, &[Decoration::RelaxedPrecision as u32]);
        }
    }

    /// Gives `id` the name of `like`, if that has one.
    pub(super) fn name(&mut self, id: Id, like: Id) {
        let offset = self.symbols[like].name as usize;
        let text = &self.module.words()[offset..];
        if let Some(length) = (offset != 0).then(|| string_length(text)).flatten() {
            encode(&mut self.additions.names, Spv::Name, 0, id, &text[..length]);
        }
    }

    /// A new id of type `ty`, with the name and the decorations of the source's id `like`, unless that is 0. If an
    /// instruction that is not understood may name the source's id, it is that very one.
    pub(super) fn id_like(&mut self, like: Id, ty: Id) -> Id {
        if like == 0 {
            return self.symbols.fresh(ty);
        }
        if self.globals.has_unknown_code
            && self.symbols[like].marks.contains(Marks::PINNED)
            && self.kept_ids.insert(like)
        {
            return like;
        }
        let id = self.symbols.copy(like, ty);
        self.name(id, like);
        for decoration in self.module.decorations(like) {
            self.additions.decorations.extend([decoration.words[0], id].iter().chain(&decoration.words[2..]));
        }
        id
    }
}
