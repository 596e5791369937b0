//! Why a module is refused, or a function cannot be written.

use crate::ir::{Op, Type};

/// What is wrong with a module. Each displays as one line.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The magic number is missing.
    #[error("not SPIR-V: it does not start with the magic number")]
    NotSpirv,
    /// The words end in the middle of something.
    #[error("the SPIR-V module is cut short")]
    CutShort,
    /// It is larger than eggshade takes.
    #[error("the module's {what} is above the limit of {limit}")]
    TooLarge {
        /// Which measure.
        what: &'static str,
        /// The most that is taken.
        limit: usize,
    },
    /// An instruction that breaks SPIR-V's rules of form.
    #[error("invalid SPIR-V: Op{name} at word {offset} {problem}")]
    Instruction {
        /// Its opcode's name.
        name: &'static str,
        /// The index of its first word.
        offset: usize,
        /// What is wrong.
        problem: &'static str,
    },
    /// An id that is defined or used wrongly.
    #[error("invalid SPIR-V: id %{id} {problem}")]
    Id {
        /// The id.
        id: u32,
        /// What is wrong.
        problem: &'static str,
    },
    /// HLSL whose images or samplers cannot be traced to their bindings.
    #[error(
        "function `{0}` cannot be legalized: it chooses an image or a sampler at run time, or passes one in a structure \
         to a call that is not inlined; put them in an array of bindings and index that"
    )]
    NeedsLegalizing(String),
}

impl Error {
    pub(super) fn id(id: u32, problem: &'static str) -> Self {
        Self::Id { id, problem }
    }

    pub(super) fn instruction(inst: super::Instruction<'_>, problem: &'static str) -> Self {
        Self::Instruction { name: inst.op().map_or("Unknown", super::grammar::name), offset: inst.offset, problem }
    }
}

/// Why a function's new form does not fit in its module. Each displays as the rest of a sentence about that form.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Unwritable {
    /// It computes with a type that the module has no capability for.
    #[error("computes with {0}, for which the module has no capability")]
    Type(Type),
    /// It has an operation at a size that Vulkan lacks.
    #[error("needs `{0}` on {1}, which Vulkan lacks")]
    Operation(Op, Type),
    /// Damage that the reader does not see has left an operand without a definition before it.
    #[error("uses a value that nothing before it defines")]
    Undefined,
    /// The module has too few ids left.
    #[error("needs more ids than SPIR-V's limit of {} leaves", super::MAX_ID_BOUND)]
    IdBound,
}
