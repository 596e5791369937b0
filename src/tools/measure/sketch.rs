//! Small shaders, built in code.

use rspirv::binary::Assemble;
use rspirv::dr::{Builder, InsertPoint, Instruction, Operand};
use spirv::{Capability, Decoration, ExecutionMode, ExecutionModel, Op, StorageClass, Word};

/// A vertex or fragment shader whose `main` is one block.
pub(crate) struct Sketch {
    /// For types and constants.
    pub builder: Builder,
    model: ExecutionModel,
    main: Word,
    interface: Vec<Word>,
}

impl Sketch {
    pub fn new(model: ExecutionModel) -> Self {
        let mut builder = Builder::new();
        builder.set_version(1, 3);
        builder.capability(Capability::Shader);
        builder.memory_model(spirv::AddressingModel::Logical, spirv::MemoryModel::GLSL450);
        let void = builder.type_void();
        let signature = builder.type_function(void, []);
        let main = builder.begin_function(void, None, spirv::FunctionControl::NONE, signature).expect("none is open");
        builder.begin_block(None).expect("a function is open");
        Self { builder, model, main, interface: Vec::new() }
    }

    /// A vector type, or for one lane the scalar type itself.
    pub fn vector(&mut self, scalar: Word, lanes: u32) -> Word {
        if lanes == 1 { scalar } else { self.builder.type_vector(scalar, lanes) }
    }

    /// A global variable.
    pub fn variable(&mut self, class: StorageClass, ty: Word, decorations: &[(Decoration, Operand)]) -> Word {
        let (pointer, id) = (self.builder.type_pointer(None, class, ty), self.builder.id());
        let variable = Instruction::new(Op::Variable, Some(pointer), Some(id), vec![class.into()]);
        self.builder.insert_types_global_values(InsertPoint::End, variable);
        for (decoration, operand) in decorations {
            self.builder.decorate(id, *decoration, [operand.clone()]);
        }
        if matches!(class, StorageClass::Input | StorageClass::Output) {
            self.interface.push(id);
        }
        id
    }

    /// The value of a new input.
    pub fn input(&mut self, ty: Word, place: (Decoration, Operand)) -> Word {
        let variable = self.variable(StorageClass::Input, ty, &[place]);
        self.op(Op::Load, ty, &[variable])
    }

    /// Stores a value in a new output.
    pub fn output(&mut self, ty: Word, place: (Decoration, Operand), value: Word) {
        let variable = self.variable(StorageClass::Output, ty, &[place]);
        self.builder.store(variable, value, None, []).expect("the block is open");
    }

    /// An instruction whose operands are all ids.
    pub fn op(&mut self, op: Op, ty: Word, args: &[Word]) -> Word {
        let id = self.builder.id();
        let instruction =
            Instruction::new(op, Some(ty), Some(id), args.iter().map(|&arg| Operand::IdRef(arg)).collect());
        self.builder.insert_into_block(InsertPoint::End, instruction).expect("the block is open");
        id
    }

    pub fn finish(mut self) -> Vec<u32> {
        self.builder.ret().and_then(|()| self.builder.end_function()).expect("the block is open");
        self.builder.entry_point(self.model, self.main, "main", &self.interface);
        if self.model == ExecutionModel::Fragment {
            self.builder.execution_mode(self.main, ExecutionMode::OriginUpperLeft, []);
        }
        self.builder.module().assemble()
    }
}

/// Places an input or output at a location.
pub(crate) fn location(number: u32) -> (Decoration, Operand) {
    (Decoration::Location, Operand::LiteralBit32(number))
}

/// Makes an input or output a built-in.
pub(crate) fn built_in(built_in: spirv::BuiltIn) -> (Decoration, Operand) {
    (Decoration::BuiltIn, built_in.into())
}
