//! Lifting what a module declares outside its functions: types, variables and constants.

use std::sync::Arc;

use ::spirv::{BuiltIn as SpvBuiltIn, Decoration, Op as Spv, StorageClass as Class};
use rustc_hash::FxHashMap;

use crate::front::spirv::code::Id;
use crate::front::spirv::symbols::Marks;
use crate::front::spirv::{Module, instructions};
use crate::ir::{
    BuiltIn, Constant, ConstantId, Contents, DataType, Globals, Length, Member, Qualifiers, Scalar, Space, Type,
    TypeId, Variable, VariableId,
};

/// The contents of a larger constant, or of one that nests deeper, stay unknown. Parts can be shared, so a small module
/// can hold a huge one.
const MAX_CONSTANT_SCALARS: u32 = 1 << 16;
const MAX_CONSTANT_DEPTH: usize = 32;

/// A module's declarations in the IR, and the way there from its ids.
pub struct Declarations<'a> {
    module: &'a Module,
    pub globals: Globals,
    /// Whether a pointer of unknown origin may lead to volatile memory.
    pub has_volatile: bool,
    pub defaults: super::defaults::Defaults,
    types: FxHashMap<Id, TypeId>,
    variables: FxHashMap<Id, VariableId>,
    constants: FxHashMap<Id, ConstantId>,
}

pub fn space_of(class: Class) -> Space {
    match class {
        Class::Function => Space::Function,
        Class::Private => Space::Private,
        Class::Input => Space::Input,
        Class::Output => Space::Output,
        Class::Uniform => Space::Uniform,
        Class::PushConstant => Space::PushConstant,
        Class::StorageBuffer | Class::PhysicalStorageBuffer | Class::Image => Space::Storage,
        Class::Workgroup => Space::Workgroup,
        Class::UniformConstant => Space::Handle,
        _ => Space::Other,
    }
}

fn qualifiers(marks: Marks) -> Qualifiers {
    let pairs = [
        (Marks::POSITION, Qualifiers::POSITION),
        (Marks::INVARIANT, Qualifiers::INVARIANT),
        (Marks::VOLATILE, Qualifiers::VOLATILE),
        (Marks::NON_WRITABLE, Qualifiers::READ_ONLY),
        (Marks::ROW_MAJOR, Qualifiers::ROW_MAJOR),
        (Marks::LAID_OUT, Qualifiers::LAID_OUT),
    ];
    pairs.into_iter().filter(|&(mark, _)| marks.contains(mark)).map(|(_, qualifier)| qualifier).collect()
}

impl<'a> Declarations<'a> {
    pub fn new(module: &'a Module) -> Self {
        let symbols = &module.symbols;
        let (globals, types, variables, constants) = Default::default();
        let has_volatile = symbols.table.iter().any(|symbol| symbol.marks.contains(Marks::VOLATILE));
        let defaults = super::defaults::defaults(module);
        let mut declarations = Self { module, globals, has_volatile, defaults, types, variables, constants };
        declarations.globals.has_unknown_code = !module.unknown.is_empty();
        for inst in instructions(module.words()).take_while(|inst| inst.op() != Some(Spv::Function)) {
            match (inst.op(), inst.operands()) {
                (Some(Spv::TypeForwardPointer), &[id, ..]) => declarations.declare_type(id),
                (Some(op), &[id, ..]) if op.is_type() => declarations.declare_type(id),
                (Some(Spv::Variable), &[_, id, _, ref initializer @ ..]) => {
                    _ = declarations.declare_variable(id, initializer)
                }
                _ => {}
            }
        }
        declarations
    }

    /// The type with this id. One that is not declared before its use is opaque.
    pub fn ty(&mut self, id: Id) -> TypeId {
        *self.types.entry(id).or_insert_with(|| self.globals.types.add(DataType::Opaque, id))
    }

    pub fn variable(&self, id: Id) -> Option<VariableId> {
        self.variables.get(&id).copied()
    }

    fn name(&self, offset: u32) -> Option<Arc<str>> {
        self.module.name_at(offset).map(Arc::from)
    }

    fn declare_type(&mut self, id: Id) {
        let symbols = &self.module.symbols;
        let space = |class: u32| Class::from_u32(class).map_or(Space::Other, space_of);
        let data = match (symbols[id].op, symbols.operands(id)) {
            _ if symbols[id].numeric != Type::OPAQUE => {
                DataType::Number { ty: symbols[id].numeric, signed: symbols.is_signed(id) }
            }
            (op @ (Spv::TypeArray | Spv::TypeRuntimeArray), &[element, ref length @ ..]) => {
                let default = || self.defaults.get(length.first()?)?.first()?.bits.try_into().ok();
                let length = match symbols.part_count(id) {
                    _ if op == Spv::TypeRuntimeArray => Length::Runtime,
                    Some(count) => Length::Fixed(count),
                    None => Length::Specialized(default()),
                };
                let stride = self.module.decoration(id, Decoration::ArrayStride);
                DataType::Array { element: self.ty(element), length, stride }
            }
            (Spv::TypeStruct, members) => {
                let member = |(&ty, index): (&Id, u32)| {
                    let member = symbols.members.get(&(id, index)).copied().unwrap_or_default();
                    let (name, qualifiers) = (self.name(member.name), qualifiers(member.marks));
                    Member {
                        ty: self.ty(ty),
                        name,
                        qualifiers,
                        offset: member.start,
                        matrix_stride: member.matrix_stride,
                    }
                };
                DataType::Struct(members.iter().zip(0..).map(member).collect())
            }
            // A pointer that is declared forward comes here twice, and at first what it points to is not known.
            (Spv::TypePointer, &[class, pointee]) => {
                DataType::Pointer { space: space(class), pointee: self.types.get(&pointee).copied() }
            }
            (Spv::TypeUntypedPointerKHR, &[class]) => DataType::Pointer { space: space(class), pointee: None },
            (Spv::TypeImage | Spv::TypeSampler | Spv::TypeSampledImage | Spv::TypeAccelerationStructureKHR, _) => {
                DataType::Handle
            }
            _ => DataType::Opaque,
        };
        match self.types.get(&id) {
            Some(&pointer) => self.globals.types.complete_pointer(pointer, data),
            None => _ = self.types.insert(id, self.globals.types.add(data, id)),
        }
    }

    /// Adds a variable of the module or of a function. `None` if its type is no pointer to a type.
    pub fn declare_variable(&mut self, id: Id, initializer: &[Id]) -> Option<VariableId> {
        let (module, symbols) = (self.module, &self.module.symbols);
        let (class, pointee) = symbols.pointee(id).filter(|&(_, pointee)| symbols[pointee].op.is_type())?;
        let is_old_buffer = class == Class::Uniform && symbols[pointee].marks.contains(Marks::BUFFER_BLOCK);
        let built_in = module.decoration(id, Decoration::BuiltIn).map(|word| match SpvBuiltIn::from_u32(word) {
            Some(SpvBuiltIn::LocalInvocationId) => BuiltIn::LocalInvocationId,
            Some(SpvBuiltIn::LocalInvocationIndex) => BuiltIn::LocalInvocationIndex,
            Some(SpvBuiltIn::WorkgroupId) => BuiltIn::WorkgroupId,
            Some(SpvBuiltIn::GlobalInvocationId) => BuiltIn::GlobalInvocationId,
            Some(SpvBuiltIn::SubgroupLocalInvocationId) => BuiltIn::SubgroupInvocationId,
            Some(SpvBuiltIn::FragCoord) => BuiltIn::FragCoord,
            _ => BuiltIn::Other,
        });
        let variable = Variable {
            name: self.name(symbols[id].name),
            space: if is_old_buffer { Space::Storage } else { space_of(class) },
            ty: self.ty(pointee),
            qualifiers: qualifiers(symbols[id].marks),
            binding: module.decoration(id, Decoration::DescriptorSet).zip(module.decoration(id, Decoration::Binding)),
            built_in,
            initializer: initializer.first().filter(|&&it| symbols[it].ty == pointee).map(|&it| self.constant(it)),
            tag: id,
        };
        let variable = self.globals.add_variable(variable);
        self.variables.insert(id, variable);
        Some(variable)
    }

    /// Any value of the module but a variable.
    pub fn constant(&mut self, id: Id) -> ConstantId {
        if let Some(&known) = self.constants.get(&id) {
            return known;
        }
        let (ty, mut scalars) = (self.ty(self.module.symbols[id].ty), Vec::new());
        let count = self.globals.types.scalars(ty).filter(|&count| count <= MAX_CONSTANT_SCALARS);
        let contents = match self.module.symbols[id].op {
            Spv::Undef => Contents::Undefined,
            Spv::ConstantNull => Contents::Zero,
            _ if count.is_some() && self.flatten(id, MAX_CONSTANT_DEPTH, &mut scalars).is_some() => {
                Contents::Scalars(scalars.into())
            }
            _ => Contents::Unknown,
        };
        let constant = self.globals.add_constant(Constant { ty, contents, tag: id });
        self.constants.insert(id, constant);
        constant
    }

    /// Appends the scalars of a constant. `None` if it has other parts, or parts that do not fit its type.
    fn flatten(&self, id: Id, depth: usize, scalars: &mut Vec<Scalar>) -> Option<()> {
        let (symbols, ty) = (&self.module.symbols, self.module.symbols[id].ty);
        match (symbols[id].op, symbols.operands(id)) {
            (Spv::ConstantComposite, parts) if symbols.part_count(ty) == Some(parts.len() as u32) => {
                parts.iter().zip(0..).try_for_each(|(&part, index)| {
                    (symbols.part(ty, Some(index)) == Some(symbols[part].ty)).then_some(())?;
                    self.flatten(part, depth.checked_sub(1)?, scalars)
                })
            }
            (Spv::ConstantNull, _) => self.zeros(ty, depth, scalars),
            _ => symbols.scalar(id).map(|scalar| scalars.push(scalar)),
        }
    }

    fn zeros(&self, ty: Id, depth: usize, scalars: &mut Vec<Scalar>) -> Option<()> {
        let symbols = &self.module.symbols;
        let Some(count) = symbols.part_count(ty) else {
            scalars.push(Scalar::new(symbols[ty].numeric, 0));
            return Some(());
        };
        (0..count).try_for_each(|index| self.zeros(symbols.part(ty, Some(index))?, depth.checked_sub(1)?, scalars))
    }
}
