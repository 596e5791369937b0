//! The form in which an instruction takes each operand: with a modifier, as a literal, or from a register.

use egg::Id;
use smallvec::SmallVec;

use super::forms::Form;
use super::hardware::Hardware;
use crate::egraph::saturate::ClassData;
use crate::ir::{Node, Op, Properties};
use crate::target::Model;

impl Hardware<'_> {
    /// The form in which an instruction that takes modifiers reads a class.
    pub fn source_form(&self, class: Id) -> Form {
        let data = self.data(class);
        match () {
            () if data.specialized => Form::Immediate,
            () if self.modifiers_of(data).next().is_some() => Form::Source,
            () => Form::Register,
        }
    }

    /// The operations of a class that are free on some source.
    fn modifiers_of(&self, data: &ClassData) -> impl Iterator<Item = Op> {
        Model::MODIFIERS.into_iter().filter(|&op| data.has(op) && self.model.is_modifier(op))
    }

    /// The form of each operand of an instruction, one of which may be `absorbed`. Without `has_room`, its other half
    /// has taken the one literal.
    pub fn operands(
        &self,
        node: &Node,
        is_three_source: bool,
        has_room: bool,
        absorbed: Option<usize>,
    ) -> SmallVec<[(Id, Form); 4]> {
        let model = self.model;
        let is_structure = node.op.has(Properties::STRUCTURE) || node.op == Op::Bitcast;
        let is_expanded = node.op.is_compound() && !model.is_instruction(node.op);
        let mut has_room = has_room && model.takes_literal(is_three_source);
        let mut needs: SmallVec<[(Id, Form); 4]> = SmallVec::new();
        for &arg in node.args() {
            let data = self.data(arg);
            let form = if is_three_source && !is_expanded && self.moves_uniform(arg) {
                Form::Copied
            } else if model.takes_extract(node.op) && !data.specialized {
                Form::Field
            } else if !data.specialized {
                let takes_modifiers = if is_structure {
                    model.features.vec4 && node.op == Op::Vec
                } else {
                    self.modifiers_of(data).all(|modifier| model.takes_modifier(node.op, modifier, data.ty()))
                };
                if takes_modifiers { self.source_form(arg) } else { Form::Register }
            } else {
                let is_free =
                    is_structure || is_expanded || data.facts.constant().is_some_and(|value| model.is_inline(value));
                let fits = is_free || self.is_one_literal(data) && std::mem::take(&mut has_room);
                if fits { Form::Immediate } else { Form::Register }
            };
            needs.push((arg, form));
        }
        if let Some(at) = absorbed {
            needs[at].1 = Form::Fused { outer: node.op, has_room };
        }
        needs
    }
}
