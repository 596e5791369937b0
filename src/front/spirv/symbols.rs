//! What each id of a module is, and new types and constants on demand.

use ::spirv::{NonsemanticShaderDebuginfo100Op as DebugOp, Op, StorageClass};
use rustc_hash::{FxHashMap, FxHashSet};

use super::code::{Id, Inst, Words, encode};
use crate::ir::{Scalar, Type};

bitflags::bitflags! {
    /// What decorations say of an id or a member.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Marks: u16 {
        const RELAXED = 1;
        const NO_CONTRACTION = 1 << 1;
        /// It has a decoration that only the instruction itself can carry, such as `NonUniform`.
        const PINNED = 1 << 2;
        const POSITION = 1 << 3;
        const INVARIANT = 1 << 4;
        /// Two reads may differ with no write between them.
        const VOLATILE = 1 << 5;
        const NON_WRITABLE = 1 << 6;
        const BUFFER_BLOCK = 1 << 7;
        /// The instruction set `GLSL.std.450`.
        const GLSL = 1 << 8;
        /// An instruction set that has no effect on results.
        const NON_SEMANTIC = 1 << 9;
        /// The instruction set `NonSemantic.Shader.DebugInfo`, of any version.
        const DEBUG_INFO = 1 << 10;
        /// It has an offset or a stride, which a function's variable must not.
        const LAID_OUT = 1 << 11;
        const ROW_MAJOR = 1 << 12;
        /// An instruction set whose operands may be ids or literals.
        const UNKNOWN_SET = 1 << 13;
        /// What an aggregate type takes on from its parts.
        const INHERITED = Self::POSITION.bits() | Self::INVARIANT.bits() | Self::VOLATILE.bits()
            | Self::BUFFER_BLOCK.bits() | Self::LAID_OUT.bits();
    }
}

/// What is known of one id.
#[derive(Clone, Copy, Debug)]
pub struct Symbol {
    /// What defines it: `Nop` if nothing does.
    pub op: Op,
    /// The type of a value.
    pub ty: Id,
    /// For an id outside functions, the offset of its instruction.
    pub offset: u32,
    /// The offset of its name's text, or 0.
    pub name: u32,
    /// The id whose name and decorations it has: itself, unless it is a copy.
    pub source: Id,
    pub marks: Marks,
    /// For a type, its form in the IR.
    pub numeric: Type,
}

impl Symbol {
    pub const UNDEFINED: Self =
        Self { op: Op::Nop, ty: 0, offset: 0, name: 0, source: 0, marks: Marks::empty(), numeric: Type::OPAQUE };
}

/// What is known of one member of a structure.
#[derive(Clone, Copy, Debug, Default)]
pub struct Member {
    pub marks: Marks,
    /// The offset of its name's text, or 0.
    pub name: u32,
    /// In bytes: where it starts, and how far apart its columns are.
    pub start: u32,
    pub matrix_stride: u32,
}

/// The ids of a module.
#[derive(Clone, Debug, Default)]
pub struct Symbols {
    /// The module, and after it the types and constants added since.
    pub words: Vec<u32>,
    pub table: Vec<Symbol>,
    /// By structure and index.
    pub members: FxHashMap<(Id, u32), Member>,
    /// The scalar types that the capabilities allow arithmetic on.
    pub arithmetic: Vec<Type>,
    shared: FxHashMap<(Op, Id, Words), Id>,
}

impl std::ops::Index<Id> for Symbols {
    type Output = Symbol;

    fn index(&self, id: Id) -> &Symbol {
        self.table.get(id as usize).unwrap_or(&Symbol::UNDEFINED)
    }
}

impl Symbols {
    /// The operands, after the result, of an id defined outside functions.
    pub fn operands(&self, id: Id) -> &[u32] {
        match self[id] {
            Symbol { offset: 0, .. } => &[],
            Symbol { offset, ty, .. } => {
                let words = &self.words[offset as usize..];
                &words[2 + usize::from(ty != 0)..(words[0] >> 16) as usize]
            }
        }
    }

    /// A new id for a value inside a function.
    pub fn fresh(&mut self, ty: Id) -> Id {
        let id = self.table.len() as Id;
        self.table.push(Symbol { op: Op::CopyObject, ty, source: id, ..Symbol::UNDEFINED });
        id
    }

    /// A new id of type `ty`, with the name and the decorations of a local one.
    pub fn copy(&mut self, id: Id, ty: Id) -> Id {
        self.table.push(Symbol { op: Op::CopyObject, ty, ..self[id] });
        self.table.len() as Id - 1
    }

    /// Takes note of a global instruction whose opcode, type and offset are already in the table.
    pub fn declare(&mut self, id: Id) {
        let Symbol { op, ty, marks, .. } = self[id];
        if op.is_type() {
            self.describe_type(id);
        }
        let constant = self.is_constant(id) || op == Op::Undef;
        let numeric = matches!(op, Op::TypeBool | Op::TypeInt | Op::TypeFloat | Op::TypeVector | Op::TypeMatrix);
        let is_debug_record = op == Op::ExtInst && self.is_debug_set(self.operands(id)[0]);
        if numeric || (marks.is_empty() && (constant || op == Op::TypePointer || is_debug_record)) {
            self.shared.entry((op, ty, self.operands(id).into())).or_insert(id);
        }
    }

    fn describe_type(&mut self, id: Id) {
        let scalar = |ty: Type| if self.arithmetic.contains(&ty) { ty } else { Type::OPAQUE };
        let of = |part: Id| Some(self[part].numeric).filter(|&ty| ty != Type::OPAQUE);
        let (numeric, parts) = match (self[id].op, self.operands(id)) {
            (Op::TypeBool, _) => (Type::BOOL, &[][..]),
            (Op::TypeInt, &[bits @ 8..=64, _]) => (scalar(Type::int(bits as u8)), &[][..]),
            (Op::TypeFloat, &[bits @ 16..=64]) => (scalar(Type::float(bits as u8)), &[][..]),
            (Op::TypeVector, &[lane, count @ 2..=4]) => {
                let lane = of(lane).filter(|lane| lane.is_scalar());
                (lane.map_or(Type::OPAQUE, |lane| lane.with_lanes(count as u8)), &[][..])
            }
            (Op::TypeMatrix, &[column, count @ 2..=4]) => {
                let column = of(column).filter(|ty| ty.is_float() && ty.lanes > 1 && !ty.is_matrix());
                (column.map_or(Type::OPAQUE, |column| column.with_columns(count as u8)), &[][..])
            }
            (Op::TypeArray | Op::TypeRuntimeArray, operands) => (Type::OPAQUE, &operands[..1]),
            (Op::TypeStruct, members) => (Type::OPAQUE, members),
            _ => (Type::OPAQUE, &[][..]),
        };
        let inherited: Marks = parts.iter().map(|&part| self[part].marks & Marks::INHERITED).collect();
        let symbol = &mut self.table[id as usize];
        symbol.numeric = numeric;
        symbol.marks |= inherited;
    }

    /// The type or constant of this spelling, which is added if the module lacks it.
    pub fn intern(&mut self, op: Op, ty: Id, operands: &[u32]) -> Id {
        if let Some(&id) = self.shared.get(&(op, ty, operands.into())) {
            return id;
        }
        let id = self.add_global(op, ty, operands);
        *self.shared.entry((op, ty, operands.into())).or_insert(id)
    }

    /// Adds a declaration, even if the module has one of the same spelling.
    pub fn add_global(&mut self, op: Op, ty: Id, operands: &[u32]) -> Id {
        let (id, offset) = (self.table.len() as Id, self.words.len() as u32);
        self.table.push(Symbol { op, ty, offset, source: id, ..Symbol::UNDEFINED });
        encode(&mut self.words, op, ty, id, operands);
        self.declare(id);
        id
    }

    pub fn undef(&mut self, ty: Id) -> Id {
        self.intern(Op::Undef, ty, &[])
    }

    pub fn pointer(&mut self, class: StorageClass, pointee: Id) -> Id {
        self.intern(Op::TypePointer, 0, &[class as u32, pointee])
    }

    /// The SPIR-V type for an IR type.
    pub fn numeric_type(&mut self, ty: Type, signed: bool) -> Id {
        if ty.is_matrix() {
            let column = self.numeric_type(ty.with_columns(1), signed);
            self.intern(Op::TypeMatrix, 0, &[column, ty.columns.into()])
        } else if ty.lanes > 1 {
            let lane = self.numeric_type(ty.scalar(), signed);
            self.intern(Op::TypeVector, 0, &[lane, ty.lanes.into()])
        } else if ty.is_float() {
            self.intern(Op::TypeFloat, 0, &[ty.bits.into()])
        } else if ty.is_bool() {
            self.intern(Op::TypeBool, 0, &[])
        } else {
            self.intern(Op::TypeInt, 0, &[ty.bits.into(), signed.into()])
        }
    }

    pub fn constant(&mut self, scalar: Scalar, signed: bool) -> Id {
        let ty = self.numeric_type(scalar.ty, signed);
        if scalar.ty.is_bool() {
            return self.intern(if scalar.bits == 1 { Op::ConstantTrue } else { Op::ConstantFalse }, ty, &[]);
        }
        let bits = if signed && !scalar.ty.is_float() { scalar.signed() as u64 } else { scalar.bits };
        self.intern(Op::Constant, ty, &[bits as u32, (bits >> 32) as u32][..scalar.ty.bits.div_ceil(32).into()])
    }

    /// Whether an id is one that the IR sees as an operand. Types, functions and the module's debug records are not.
    pub fn is_value(&self, id: Id) -> bool {
        let symbol = self[id];
        symbol.ty != 0 && symbol.op != Op::Function && (symbol.offset == 0 || self[symbol.ty].op != Op::TypeVoid)
    }

    pub fn is_debug_set(&self, id: Id) -> bool {
        self[id].marks.contains(Marks::DEBUG_INFO)
    }

    /// Whether two types differ at most in their layout.
    pub fn match_logically(&self, a: Id, b: Id) -> bool {
        let (mut pending, mut seen) = (vec![(a, b)], FxHashSet::default());
        while let Some((a, b)) = pending.pop() {
            if a == b || !seen.insert((a, b)) {
                continue;
            }
            let count = self.part_count(a).filter(|_| self.is_aggregate(a) && self[a].op == self[b].op);
            let Some(count) = count.filter(|&count| self.part_count(b) == Some(count)) else { return false };
            let parts = 0..if self[a].op == Op::TypeStruct { count } else { 1 };
            pending.extend(parts.filter_map(|index| self.part(a, Some(index)).zip(self.part(b, Some(index)))));
        }
        true
    }

    /// Whether an id is a constant that specialization cannot change.
    pub fn is_constant(&self, id: Id) -> bool {
        let op = self[id].op;
        matches!(op, Op::Constant | Op::ConstantTrue | Op::ConstantFalse | Op::ConstantNull | Op::ConstantComposite)
    }

    /// The bits of a scalar constant, or those of a specialization constant's default.
    pub fn default_bits(&self, id: Id) -> Option<u64> {
        match (self[id].op, self.operands(id)) {
            (Op::Constant | Op::SpecConstant, &[low]) => Some(low.into()),
            (Op::Constant | Op::SpecConstant, &[low, high]) => Some(u64::from(high) << 32 | u64::from(low)),
            (Op::ConstantTrue | Op::SpecConstantTrue, _) => Some(1),
            (Op::ConstantFalse | Op::SpecConstantFalse | Op::ConstantNull, _) => Some(0),
            _ => None,
        }
    }

    /// The value of a scalar constant.
    pub fn scalar(&self, id: Id) -> Option<Scalar> {
        let ty = Some(self.numeric(id)).filter(|&ty| self.is_constant(id) && ty != Type::OPAQUE && ty.is_scalar())?;
        Some(Scalar::new(ty, self.default_bits(id)?))
    }

    /// The value of a constant index.
    pub fn index(&self, id: Id) -> Option<u32> {
        self.scalar(id)?.bits.try_into().ok()
    }

    /// The IR type of a value.
    pub fn numeric(&self, value: Id) -> Type {
        self[self[value].ty].numeric
    }

    /// Whether a scalar or vector type has signed integers.
    pub fn is_signed(&self, ty: Id) -> bool {
        let lane = if self[ty].op == Op::TypeVector { self.operands(ty)[0] } else { ty };
        self[lane].op == Op::TypeInt && self.operands(lane)[1] == 1
    }

    /// The storage class of a pointer, and the type that it points to: 0 if it has none.
    pub fn pointee(&self, pointer: Id) -> Option<(StorageClass, Id)> {
        let ty = self[pointer].ty;
        let known = |class: u32| StorageClass::from_u32(class).unwrap_or(StorageClass::Generic);
        match (self[ty].op, self.operands(ty)) {
            (Op::TypePointer, &[class, pointee]) => Some((known(class), pointee)),
            (Op::TypeUntypedPointerKHR, &[class]) => Some((known(class), 0)),
            _ => None,
        }
    }

    /// How many members, elements, columns or lanes a type has, if that is fixed.
    pub fn part_count(&self, ty: Id) -> Option<u32> {
        match (self[ty].op, self.operands(ty)) {
            (Op::TypeStruct, members) => Some(members.len() as u32),
            (Op::TypeArray, &[_, length]) => self.index(length),
            (Op::TypeVector | Op::TypeMatrix, &[_, count]) => Some(count),
            _ => None,
        }
    }

    /// The type of one part of a composite type. Only a structure needs the index.
    pub fn part(&self, ty: Id, index: Option<u32>) -> Option<Id> {
        match self[ty].op {
            Op::TypeStruct => self.operands(ty).get(index? as usize).copied(),
            Op::TypeArray | Op::TypeRuntimeArray | Op::TypeVector | Op::TypeMatrix => Some(self.operands(ty)[0]),
            _ => None,
        }
    }

    pub fn is_aggregate(&self, ty: Id) -> bool {
        matches!(self[ty].op, Op::TypeStruct | Op::TypeArray)
    }

    /// The type and the operands of a debug instruction of the same set as the global one `sibling`.
    pub fn debug_instruction(&self, sibling: Id, op: DebugOp, operands: &[Id]) -> Option<(Id, Words)> {
        let set = *self.operands(sibling).first().filter(|&&set| self[set].marks.contains(Marks::DEBUG_INFO))?;
        let operands = [set, op as u32].into_iter().chain(operands.iter().copied());
        (self[sibling].op == Op::ExtInst).then(|| (self[sibling].ty, operands.collect()))
    }

    /// The number of an extended instruction, if it is of a set with these marks.
    pub fn extended(&self, inst: &Inst, set: Marks) -> Option<u32> {
        (inst.op == Op::ExtInst && self[inst.args[0]].marks.contains(set)).then(|| inst.args[1])
    }
}
