//! What the functions of a module share: types, variables, constants, source lines, and the spellings of the
//! instructions that pass through.

use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use super::{Mode, Qualifiers, Scalar, Space, TypeId, Types};

/// An index into [`Globals::variables`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct VariableId(pub u32);

/// Names a [`Constant`] of a module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ConstantId(u32);

/// Names a [`Line`] of a module. The default is none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct LineId(u32);

/// Names a [`Foreign`] spelling of a module. 0 is none.
pub type ForeignId = u32;

/// What a leaf can name. A function has one leaf for each that it uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Global {
    /// The address of a variable.
    Variable(VariableId),
    /// A constant that the graph cannot hold.
    Constant(ConstantId),
}

/// The built-in inputs whose values passes know something about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BuiltIn {
    /// The invocation's place in its workgroup.
    LocalInvocationId,
    /// The same as one number.
    LocalInvocationIndex,
    /// The workgroup's place in the dispatch.
    WorkgroupId,
    /// The invocation's place in the dispatch.
    GlobalInvocationId,
    /// The invocation's place in its subgroup.
    SubgroupInvocationId,
    /// The fragment's place in the framebuffer, its depth, and the reciprocal of its `w`.
    FragCoord,
    /// Any other.
    Other,
}

/// A variable of the module, or of one function.
#[derive(Clone, Debug)]
pub struct Variable {
    /// Its name in the source.
    pub name: Option<Arc<str>>,
    /// Where it lives.
    pub space: Space,
    /// What it holds.
    pub ty: TypeId,
    /// What the source says of it.
    pub qualifiers: Qualifiers,
    /// The descriptor set and the binding of a resource.
    pub binding: Option<(u32, u32)>,
    /// Which built-in it is.
    pub built_in: Option<BuiltIn>,
    /// What a variable of the module holds at first. A function's own gets that from a store.
    pub initializer: Option<ConstantId>,
    /// The front end's own; 0 for one that a pass made, which the writer declares.
    pub tag: u32,
}

impl Variable {
    /// A variable with no name and no qualifiers.
    pub fn new(space: Space, ty: TypeId) -> Self {
        let qualifiers = Qualifiers::empty();
        Self { name: None, space, ty, qualifiers, binding: None, built_in: None, initializer: None, tag: 0 }
    }
}

/// What a [`Constant`] holds.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Contents {
    /// Any bits.
    Undefined,
    /// All bits clear.
    Zero,
    /// These scalars, part by part.
    Scalars(Arc<[Scalar]>),
    /// What only the driver knows, as with a specialization constant.
    Unknown,
}

/// A value that is the same throughout the module.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Constant {
    /// Its type.
    pub ty: TypeId,
    /// What it holds.
    pub contents: Contents,
    /// The front end's own; 0 for one that is known by its contents.
    pub tag: u32,
}

/// A place in the source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Line {
    /// Its number in its file; 0 if that is not known.
    pub number: u32,
    /// The front end's own, for the file and the columns.
    pub marker: u32,
    /// The front end's own, for the function or the block around it.
    pub scope: u32,
    /// For inlined code, the call that it came from.
    pub call: LineId,
}

/// One operand of a [`Foreign`] instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Word {
    /// This very word: a literal, or the id of something that is no value.
    Fixed(u32),
    /// One of the instruction's operands in the IR.
    Operand {
        /// Which.
        index: u16,
        /// Whether the source gives it a signed type.
        signed: bool,
    },
}

/// How to write an instruction that passes through.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Foreign {
    /// Its opcode.
    pub opcode: u32,
    /// The id of its result's type, or 0.
    pub result_type: u32,
    /// Its operands after the result.
    pub words: SmallVec<[Word; 4]>,
    /// The float mode of its result.
    pub mode: Mode,
}

/// The declarations of one module.
#[derive(Clone, Debug, Default)]
pub struct Globals {
    /// Every type.
    pub types: Types,
    /// Every variable, those of the functions too.
    pub variables: Vec<Variable>,
    /// Whether some instruction is not understood at all. It may name any value by its number, so no code is copied.
    pub has_unknown_code: bool,
    constants: IndexSet<Constant, FxBuildHasher>,
    lines: IndexSet<Line, FxBuildHasher>,
    foreign: IndexSet<Foreign, FxBuildHasher>,
}

/// How many calls deep a line follows inlined code. Each level copies those within it.
const MAX_CALL_SITES: usize = 32;

impl Globals {
    /// Adds a variable.
    pub fn add_variable(&mut self, variable: Variable) -> VariableId {
        self.variables.push(variable);
        VariableId(self.variables.len() as u32 - 1)
    }

    /// Adds a constant, or finds it.
    pub fn add_constant(&mut self, constant: Constant) -> ConstantId {
        ConstantId(self.constants.insert_full(constant).0 as u32)
    }

    /// Adds a spelling, or finds it.
    pub fn add_foreign(&mut self, foreign: Foreign) -> ForeignId {
        self.foreign.insert_full(foreign).0 as u32 + 1
    }

    /// The spelling behind a tag.
    pub fn foreign(&self, tag: ForeignId) -> Option<&Foreign> {
        self.foreign.get_index(tag.checked_sub(1)? as usize)
    }

    /// Adds a line, or finds it.
    pub fn add_line(&mut self, line: Line) -> LineId {
        if line == Line::default() { LineId(0) } else { LineId(self.lines.insert_full(line).0 as u32 + 1) }
    }

    /// The line behind an id.
    pub fn line(&self, id: LineId) -> Line {
        id.0.checked_sub(1).map_or_else(Line::default, |index| self.lines[index as usize])
    }

    /// `line`, once its code has been inlined at `call`.
    pub fn inlined_at(&mut self, line: LineId, call: LineId) -> LineId {
        if self.line(line).scope == 0 || self.line(call).scope == 0 {
            return line;
        }
        let outer = |&id: &LineId| Some(self.line(id).call).filter(|call| call.0 != 0);
        let sites: SmallVec<[LineId; 4]> = std::iter::successors(Some(line), outer).take(MAX_CALL_SITES).collect();
        sites.into_iter().rev().fold(call, |call, site| self.add_line(Line { call, ..self.line(site) }))
    }

    /// Whether there is a `Position` or an `Invariant` output, which other shaders must be able to repeat exactly.
    pub fn has_position(&self) -> bool {
        let qualifiers = |variable: &Variable| variable.qualifiers | self.types.qualifiers(variable.ty);
        let mut outputs = self.variables.iter().filter(|variable| variable.space == Space::Output);
        outputs.any(|output| qualifiers(output).intersects(Qualifiers::POSITION | Qualifiers::INVARIANT))
    }
}

impl std::ops::Index<VariableId> for Globals {
    type Output = Variable;

    fn index(&self, id: VariableId) -> &Variable {
        &self.variables[id.0 as usize]
    }
}

impl std::ops::Index<ConstantId> for Globals {
    type Output = Constant;

    fn index(&self, id: ConstantId) -> &Constant {
        &self.constants[id.0 as usize]
    }
}
