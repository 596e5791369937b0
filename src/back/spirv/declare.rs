//! The module that functions are written into, and the ids in it of the IR's types, constants and variables.

use ::spirv::{Decoration, Op as Spv, StorageClass};
use smallvec::SmallVec;

use super::Additions;
use crate::analysis::variable_of;
use crate::front::spirv::Module;
use crate::front::spirv::code::{Id, Words, encode};
use crate::front::spirv::symbols::Symbols;
use crate::ir::{
    Action, ConstantId, Contents, DataType, Function, Globals, Inst, Length, Qualifiers, Scalar, Space, Type, TypeId,
    Value, VariableId, Word,
};

pub struct Target<'a> {
    pub module: &'a Module,
    pub globals: &'a Globals,
    pub symbols: &'a mut Symbols,
    pub additions: &'a mut Additions,
}

impl Target<'_> {
    pub fn decorate(&mut self, id: Id, decoration: &[u32]) {
        encode(&mut self.additions.decorations, Spv::Decorate, 0, id, decoration);
    }

    /// The id of a type. One that a pass made is declared when it is first needed.
    pub fn data_type(&mut self, ty: TypeId) -> Id {
        let id = match &self.globals.types[ty] {
            &DataType::Number { ty, signed } => return self.symbols.numeric_type(ty, signed),
            _ if self.globals.types.tag(ty) != 0 => return self.globals.types.tag(ty),
            _ if let Some(&known) = self.additions.types.get(&ty) => return known,
            &DataType::Array { element, length: Length::Fixed(count), stride } => {
                let operands =
                    [self.data_type(element), self.symbols.constant(Scalar::new(Type::I32, count.into()), false)];
                let id = self.symbols.add_global(Spv::TypeArray, 0, &operands);
                stride.into_iter().for_each(|stride| self.decorate(id, &[Decoration::ArrayStride as u32, stride]));
                id
            }
            DataType::Struct(members) => {
                let types: Words = members.iter().map(|member| self.data_type(member.ty)).collect();
                let id = self.symbols.add_global(Spv::TypeStruct, 0, &types);
                for (member, index) in
                    members.iter().zip(0..).filter(|it| it.0.qualifiers.contains(Qualifiers::LAID_OUT))
                {
                    let mut decorate =
                        |words: &[u32]| encode(&mut self.additions.decorations, Spv::MemberDecorate, id, 0, words);
                    decorate(&[index, Decoration::Offset as u32, member.offset]);
                    if member.matrix_stride != 0 {
                        decorate(&[index, Decoration::ColMajor as u32]);
                        decorate(&[index, Decoration::MatrixStride as u32, member.matrix_stride]);
                    }
                }
                id
            }
            other => unreachable!("no pass makes a type such as {other:?}"),
        };
        self.additions.types.insert(ty, id);
        id
    }

    /// The id of a variable of the module. A pass can make a `Private` one, or a uniform block.
    pub fn global_variable(&mut self, id: VariableId) -> Id {
        let variable = &self.globals[id];
        if let Some(known) = Some(variable.tag).filter(|&tag| tag != 0).or(self.additions.variables.get(&id).copied()) {
            return known;
        }
        let class = if variable.space == Space::Uniform { StorageClass::Uniform } else { StorageClass::Private };
        let pointee = self.data_type(variable.ty);
        let ty = self.symbols.pointer(class, pointee);
        let operands: Words =
            [class as u32].into_iter().chain(variable.initializer.map(|it| self.global_constant(it))).collect();
        let result = self.symbols.add_global(Spv::Variable, ty, &operands);
        if let Some((set, binding)) = variable.binding {
            self.decorate(pointee, &[Decoration::Block as u32]);
            self.decorate(result, &[Decoration::DescriptorSet as u32, set]);
            self.decorate(result, &[Decoration::Binding as u32, binding]);
        }
        self.additions.variables.insert(id, result);
        result
    }

    /// The id of a constant.
    pub fn global_constant(&mut self, id: ConstantId) -> Id {
        let constant = &self.globals[id];
        if let Some(known) = Some(constant.tag).filter(|&tag| tag != 0).or(self.additions.constants.get(&id).copied()) {
            return known;
        }
        let ty = self.data_type(constant.ty);
        let result = match &constant.contents {
            Contents::Scalars(scalars) => self.composite(constant.ty, scalars),
            Contents::Zero => self.symbols.intern(Spv::ConstantNull, ty, &[]),
            Contents::Undefined | Contents::Unknown => self.symbols.undef(ty),
        };
        self.additions.constants.insert(id, result);
        result
    }

    fn composite(&mut self, ty: TypeId, mut scalars: &[Scalar]) -> Id {
        let types = &self.globals.types;
        let Some(count) = types.part_count(ty) else { return self.symbols.constant(scalars[0], types.is_signed(ty)) };
        let parts = (0..count).filter_map(|index| {
            let part = types.part(ty, Some(index))?;
            Some(self.composite(part, scalars.split_off(..types.scalars(part)? as usize)?))
        });
        let (parts, ty): (Words, _) = (parts.collect(), self.data_type(ty));
        self.symbols.intern(Spv::ConstantComposite, ty, &parts)
    }

    /// Whether a leaf is declared with signed integers.
    pub fn is_signed(&self, function: &Function, leaf: Value) -> bool {
        function.leaf(leaf).and_then(|leaf| leaf.data).is_some_and(|ty| self.globals.types.is_signed(ty))
    }

    /// For each operand of an instruction, whether it must be signed; `None` if it may have either sign.
    pub fn operand_signs(&self, function: &Function, inst: &Inst) -> SmallVec<[Option<bool>; 4]> {
        let types = &self.globals.types;
        let declared = |value: Value| function.leaf(value).and_then(|leaf| leaf.data);
        let sign_at = |whole: Option<TypeId>, path: &[Value]| {
            let part =
                whole.and_then(|whole| types.walk(whole, path.iter().map(|&index| function.constant_index(index))));
            part.map(|ty| types.is_signed(ty))
        };
        let (mut signs, result) = (SmallVec::from_elem(None, inst.args.len()), inst.result.and_then(declared));
        match inst.action {
            Action::Store => {
                let pointee =
                    |ty: TypeId| if let DataType::Pointer { pointee, .. } = types[ty] { pointee } else { None };
                let whole = variable_of(function, inst.args[1]).map(|variable| self.globals[variable].ty);
                signs[0] = sign_at(whole.or_else(|| pointee(declared(inst.args[1])?)), &inst.args[2..]);
            }
            Action::Construct => {
                let sign = |index| Some(types.is_signed(types.part(result?, Some(index))?));
                signs = (0..inst.args.len() as u32).map(sign).collect();
            }
            Action::Insert => (signs[0], signs[1]) = (sign_at(result, &inst.args[2..]), sign_at(result, &[])),
            Action::Extract | Action::Copy => signs[0] = sign_at(result, &[]),
            Action::Call(callee) => {
                signs = self.module.signature(callee)[1..].iter().map(|&ty| Some(self.symbols.is_signed(ty))).collect();
            }
            Action::Foreign => {
                for word in self.globals.foreign(inst.tag).iter().flat_map(|foreign| &foreign.words) {
                    if let Word::Operand { index, signed } = *word {
                        signs[usize::from(index)] = Some(signed);
                    }
                }
            }
            Action::Load | Action::Address | Action::Declare => {}
        }
        signs
    }
}
