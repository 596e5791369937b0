//! Reading SPIR-V. What eggshade does not understand passes through as it is.
//!
//! [`Module::parse`] reads the words, [`Module::lift`] gives their IR, and [`Module::write`] gives words again.

mod calls;
pub(crate) mod code;
mod error;
pub(crate) mod floats;
pub(crate) mod grammar;
pub(crate) mod lift;
mod parse;
pub(crate) mod rewrite;
mod specialize;
pub(crate) mod symbols;
pub(crate) mod table;
pub(crate) mod unknown;
pub(crate) mod words;

use std::ops::Range;

use ::spirv::{Decoration, ExecutionModel, Op};

pub use error::{Error, Unwritable};
#[cfg(any(feature = "wgsl-out", feature = "vulkan"))]
pub(crate) use grammar::Parts;
pub use rewrite::{Rewrite, append};
pub use specialize::{Setting, Specialization, SpecializeError, Specialized};
pub use words::{Instruction, bytes_of, instructions, is_spirv, string, words_of};

use code::Id;
use symbols::Symbols;

/// The most words that a module may have: 64 MiB, hundreds of times the largest real shaders.
pub const MAX_WORDS: usize = 1 << 24;

/// The highest id bound that a module may have, which is SPIR-V's own universal limit.
pub const MAX_ID_BOUND: usize = 0x3f_ffff;

/// How deep branches, switches and loops may nest, which is SPIR-V's own universal limit.
pub const MAX_NESTING: usize = 1023;

/// A parsed module.
#[derive(Clone, Debug, Default)]
pub struct Module {
    pub(crate) symbols: Symbols,
    /// How many of the symbols' words are the input.
    length: usize,
    /// Each function, and where its words are.
    pub(crate) spans: Vec<(Id, Range<usize>)>,
    /// Each function's index in `spans`.
    span_of: rustc_hash::FxHashMap<Id, usize>,
    entry_points: Vec<EntryPoint>,
    /// The offsets of the execution modes.
    execution_modes: Vec<usize>,
    /// Each decoration's target and offset, by target.
    annotations: Vec<(Id, usize)>,
    /// Whether instructions may have an `FPFastMathMode`.
    pub(crate) has_fast_math_modes: bool,
    /// The offsets of the functions' instructions that are not understood.
    unknown: Vec<usize>,
    pub(crate) left_alone: Option<String>,
    pub(crate) roots: Vec<Root>,
    /// For each of `spans`, the functions that it names, and whether it calls them.
    callees: Vec<Vec<(Id, bool)>>,
    /// The functions that can run, as indices into `spans`.
    callees_first: Vec<usize>,
}

/// A function that is called from outside the module.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Root {
    pub(crate) function: Id,
    /// Its stage, if it is an entry point and the module holds all the code that it runs.
    model: Option<ExecutionModel>,
}

#[derive(Clone, Copy, Debug)]
struct EntryPoint {
    function: Id,
    model: Option<ExecutionModel>,
    /// The offset of its name's text.
    name: u32,
}

impl Module {
    /// Reads a module from its words, in this machine's byte order.
    pub fn parse(words: &[u32]) -> Result<Self, Error> {
        parse::parse(words)
    }

    /// Reads a module from a file's bytes, in either byte order.
    #[cfg(feature = "internals")]
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        Self::parse(&words_of(bytes)?)
    }

    /// The words that it was read from.
    pub fn words(&self) -> &[u32] {
        &self.symbols.words[..self.length]
    }

    /// Why the module cannot be optimized, if so. It then lifts to no functions, and is written as it came.
    pub fn left_alone(&self) -> Option<&str> {
        self.left_alone.as_deref()
    }

    pub(crate) fn instruction(&self, offset: usize) -> Instruction<'_> {
        Instruction::at(&self.symbols.words, offset).expect("the offset is that of a whole instruction")
    }

    /// The instructions of a function, from its `OpFunction` on.
    pub(crate) fn code_of(&self, function: Id) -> impl Iterator<Item = Instruction<'_>> {
        let span = self.span_of.get(&function).map_or(0..0, |&index| self.spans[index].1.clone());
        words::instructions_from(&self.words()[..span.end], span.start)
    }

    /// Whether one of `spans` is more than a declaration of a function that another module has.
    fn has_code(&self, index: usize) -> bool {
        self.code_of(self.spans[index].0).any(|inst| inst.op() == Some(Op::Label))
    }

    /// The type that a function returns, and those of its parameters.
    pub(crate) fn signature(&self, function: Id) -> &[Id] {
        let ty = self.code_of(function).next().map_or(0, |header| header.words[4]);
        if self.symbols[ty].op == Op::TypeFunction { self.symbols.operands(ty) } else { &[] }
    }

    /// The decorations of an id, or of the id that it is a copy of.
    pub(crate) fn decorations(&self, id: Id) -> impl Iterator<Item = Instruction<'_>> {
        let source = self.symbols[id].source;
        let first = self.annotations.partition_point(|&(target, _)| target < source);
        let own = self.annotations[first..].iter().take_while(move |&&(target, _)| target == source);
        own.map(|&(_, offset)| self.instruction(offset))
    }

    /// The operand of a decoration that has one.
    fn decoration(&self, id: Id, kind: Decoration) -> Option<u32> {
        self.decorations(id).find_map(|decoration| match decoration.operands() {
            &[_, found, operand] if found == kind as u32 => Some(operand),
            _ => None,
        })
    }

    /// The name whose text is at `offset`, unless that is 0 or the name is empty.
    fn name_at(&self, offset: u32) -> Option<String> {
        (offset != 0).then(|| string(&self.symbols.words[offset as usize..])).filter(|name| !name.is_empty())
    }
}
