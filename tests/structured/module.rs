//! A module's declarations: a few types, their constants, and the global variables.

use std::collections::HashMap;

use spirv::{BuiltIn, Decoration, ExecutionMode, ExecutionModel, Op, StorageClass};

use crate::random::Random;

pub type Id = u32;

/// Two storage buffers that are declared `Aliased`, and may be bound to the same memory.
pub const ALIASED_BINDINGS: [u32; 2] = [1, 2];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Type {
    Bool,
    Uint,
    Vector,
    Array,
    Struct,
    /// An array of structs.
    Table,
    /// What a buffer holds.
    Block,
}

impl Type {
    /// The types of values, the common ones more than once.
    pub const COMMON: [Self; 10] = {
        use Type::*;
        [Uint, Uint, Uint, Uint, Bool, Vector, Array, Array, Struct, Table]
    };

    pub fn parts(self) -> &'static [Self] {
        match self {
            Self::Bool | Self::Uint => &[],
            Self::Vector => &[Self::Uint; 2],
            Self::Array => &[Self::Uint; 4],
            Self::Struct => &[Self::Uint, Self::Vector, Self::Array],
            Self::Table => &[Self::Struct; 2],
            Self::Block => &[Self::Struct, Self::Table, Self::Array],
        }
    }

    pub fn contains(self, other: Self) -> bool {
        self == other || self.parts().iter().any(|part| part.contains(other))
    }

    pub fn is_struct(self) -> bool {
        matches!(self, Self::Struct | Self::Block)
    }

    pub fn is_aggregate(self) -> bool {
        !matches!(self, Self::Bool | Self::Uint | Self::Vector)
    }
}

/// A pointer, and what it points to.
#[derive(Clone, Copy, PartialEq)]
pub struct Place {
    pub id: Id,
    pub class: StorageClass,
    pub ty: Type,
}

pub fn instruction(words: &mut Vec<u32>, op: Op, operands: &[u32]) {
    words.push((operands.len() as u32 + 1) << 16 | op as u32);
    words.extend(operands);
}

pub struct Module {
    pub stage: ExecutionModel,
    /// SPIR-V 1.5, not 1.3. Types in buffers are then distinct from the others.
    pub is_recent: bool,
    /// The variables that any code may use.
    pub globals: Vec<Place>,
    /// A buffer in which values are recorded.
    pub log: Place,
    pub position: Option<Id>,
    pub functions: Vec<u32>,
    interface: Vec<Id>,
    decorations: Vec<u32>,
    declarations: Vec<u32>,
    /// Each type and constant, by its opcode, its operands and whether it has a layout.
    known: HashMap<(Op, Vec<u32>, bool), Id>,
    bound: Id,
}

impl Module {
    pub fn new(random: &mut Random) -> Self {
        use ExecutionModel::{Fragment, GLCompute, Vertex};
        let mut module = Self {
            stage: random.pick(&[GLCompute, GLCompute, Fragment, Fragment, Vertex]),
            is_recent: random.one_in(3),
            globals: Vec::new(),
            log: Place { id: 0, class: StorageClass::StorageBuffer, ty: Type::Block },
            position: None,
            functions: Vec::new(),
            interface: Vec::new(),
            decorations: Vec::new(),
            declarations: Vec::new(),
            known: HashMap::new(),
            bound: 1,
        };
        module.declare_globals(random);
        module
    }

    fn declare_globals(&mut self, random: &mut Random) {
        for binding in 0..5 {
            let class = if binding == 0 { StorageClass::Uniform } else { StorageClass::StorageBuffer };
            let buffer = self.global(class, Type::Block, None);
            self.decorate(buffer.id, Decoration::DescriptorSet, &[0]);
            self.decorate(buffer.id, Decoration::Binding, &[binding]);
            if ALIASED_BINDINGS.contains(&binding) {
                self.decorate(buffer.id, Decoration::Aliased, &[]);
            }
        }
        self.log = self.globals.pop().unwrap();
        for _ in 0..random.below(3) {
            let ty = random.pick(&Type::COMMON);
            let initial = self.constant(ty, random);
            let private = self.global(StorageClass::Private, ty, Some(initial));
            // It may also be reached through a parameter.
            self.decorate(private.id, Decoration::Aliased, &[]);
        }
        if self.stage == ExecutionModel::GLCompute {
            self.global(StorageClass::Workgroup, random.pick(&[Type::Uint, Type::Array, Type::Struct]), None);
        } else {
            let output = self.global(StorageClass::Output, random.pick(&[Type::Uint, Type::Vector]), None);
            self.decorate(output.id, Decoration::Location, &[0]);
        }
        if self.stage == ExecutionModel::Vertex {
            let ty = self.float_types().1;
            let position = self.variable(StorageClass::Output, ty, None);
            self.decorate(position, Decoration::BuiltIn, &[BuiltIn::Position as u32]);
            self.position = Some(position);
        }
    }

    fn global(&mut self, class: StorageClass, ty: Type, initial: Option<Id>) -> Place {
        let pointee = self.type_in(class, ty);
        let place = Place { id: self.variable(class, pointee, initial), class, ty };
        self.globals.push(place);
        place
    }

    fn variable(&mut self, class: StorageClass, pointee: Id, initial: Option<Id>) -> Id {
        let (pointer, id) = (self.declare_type(Op::TypePointer, &[class as u32, pointee]), self.id());
        instruction(&mut self.declarations, Op::Variable, &[&[pointer, id, class as u32], initial.as_slice()].concat());
        if self.is_recent || class == StorageClass::Output {
            self.interface.push(id);
        }
        id
    }

    pub fn id(&mut self) -> Id {
        self.bound += 1;
        self.bound - 1
    }

    pub fn decorate(&mut self, id: Id, decoration: Decoration, operands: &[u32]) {
        instruction(&mut self.decorations, Op::Decorate, &[&[id, decoration as u32], operands].concat());
    }

    /// A declaration's id, and whether it is new. `operands` lacks the result.
    fn declare(&mut self, op: Op, operands: &[u32], has_layout: bool) -> (Id, bool) {
        let key = (op, operands.to_vec(), has_layout);
        if let Some(&id) = self.known.get(&key) {
            return (id, false);
        }
        let (id, mut operands) = (self.id(), operands.to_vec());
        operands.insert(usize::from(!op.is_type()), id);
        instruction(&mut self.declarations, op, &operands);
        self.known.insert(key, id);
        (id, true)
    }

    pub fn declare_type(&mut self, op: Op, operands: &[u32]) -> Id {
        self.declare(op, operands, false).0
    }

    /// `float` and `vec4`.
    pub fn float_types(&mut self) -> (Id, Id) {
        let float = self.declare_type(Op::TypeFloat, &[32]);
        (float, self.declare_type(Op::TypeVector, &[float, 4]))
    }

    pub fn ty(&mut self, ty: Type) -> Id {
        self.type_in(StorageClass::Function, ty)
    }

    pub fn type_in(&mut self, class: StorageClass, ty: Type) -> Id {
        let parts: Vec<_> = ty.parts().iter().map(|&part| self.type_in(class, part)).collect();
        let (op, operands) = match ty {
            Type::Bool => (Op::TypeBool, vec![]),
            Type::Uint => (Op::TypeInt, vec![32, 0]),
            Type::Vector => (Op::TypeVector, vec![parts[0], parts.len() as u32]),
            Type::Array | Type::Table => (Op::TypeArray, vec![parts[0], self.uint(parts.len() as u32)]),
            Type::Struct | Type::Block => (Op::TypeStruct, parts),
        };
        let has_layout = ty.is_aggregate()
            && match class {
                StorageClass::Uniform | StorageClass::StorageBuffer => true,
                StorageClass::Workgroup => false,
                _ => !self.is_recent,
            };
        let (id, is_new) = self.declare(op, &operands, has_layout);
        if is_new && has_layout {
            self.lay_out(id, ty);
        }
        id
    }

    /// Decorates an aggregate by the rules of std140.
    fn lay_out(&mut self, id: Id, ty: Type) {
        let offsets = match ty {
            Type::Array => return self.decorate(id, Decoration::ArrayStride, &[16]),
            Type::Table => return self.decorate(id, Decoration::ArrayStride, &[80]),
            Type::Struct => [0, 8, 16],
            _ => {
                self.decorate(id, Decoration::Block, &[]);
                [0, 80, 240]
            }
        };
        for (member, offset) in (0..).zip(offsets) {
            instruction(&mut self.decorations, Op::MemberDecorate, &[id, member, Decoration::Offset as u32, offset]);
        }
    }

    pub fn pointer(&mut self, class: StorageClass, ty: Type) -> Id {
        let pointee = self.type_in(class, ty);
        self.declare_type(Op::TypePointer, &[class as u32, pointee])
    }

    pub fn literal(&mut self, op: Op, ty: Type, operands: &[u32]) -> Id {
        let ty = self.ty(ty);
        self.declare(op, &[&[ty], operands].concat(), false).0
    }

    pub fn uint(&mut self, number: u32) -> Id {
        self.literal(Op::Constant, Type::Uint, &[number])
    }

    pub fn constant(&mut self, ty: Type, random: &mut Random) -> Id {
        match ty {
            _ if random.one_in(12) => self.literal(Op::ConstantNull, ty, &[]),
            Type::Bool => self.literal(random.pick(&[Op::ConstantTrue, Op::ConstantFalse]), ty, &[]),
            Type::Uint => self.uint(random.number()),
            _ => {
                let parts: Vec<_> = ty.parts().iter().map(|&part| self.constant(part, random)).collect();
                self.literal(Op::ConstantComposite, ty, &parts)
            }
        }
    }

    pub fn finish(self, main: Id) -> Vec<u32> {
        let mut words = vec![spirv::MAGIC_NUMBER, if self.is_recent { 0x1_0500 } else { 0x1_0300 }, 0, self.bound, 0];
        instruction(&mut words, Op::Capability, &[spirv::Capability::Shader as u32]);
        instruction(&mut words, Op::MemoryModel, &[0, spirv::MemoryModel::GLSL450 as u32]);
        let entry = [self.stage as u32, main, u32::from_le_bytes(*b"main"), 0];
        instruction(&mut words, Op::EntryPoint, &[&entry[..], &self.interface].concat());
        if self.stage == ExecutionModel::GLCompute {
            instruction(&mut words, Op::ExecutionMode, &[main, ExecutionMode::LocalSize as u32, 1, 1, 1]);
        } else if self.stage == ExecutionModel::Fragment {
            instruction(&mut words, Op::ExecutionMode, &[main, ExecutionMode::OriginUpperLeft as u32]);
        }
        [words, self.decorations, self.declarations, self.functions].concat()
    }
}
