//! Machine instructions and their operands.

use std::borrow::Cow;

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::ir::{BlockId, Op, Scalar, Swizzle, Terminator, Type};

/// One function's machine code. `Display` gives its text.
///
/// Each lane of a register has one instruction that writes it, but for a phi's: one on every way in.
#[derive(Clone, Debug, Default)]
pub struct Listing {
    /// How many lanes each register has.
    pub(super) widths: Vec<u8>,
    /// The registers of phis.
    pub(super) phis: FxHashSet<Register>,
    pub(super) inputs: Vec<Input>,
    /// By [`BlockId`].
    pub(super) blocks: Vec<Block>,
    /// The blocks that can be reached, each after its dominators.
    pub(super) order: Vec<BlockId>,
}

/// An index into [`Listing::widths`]. A register holds bits; instructions give them a type.
pub(super) type Register = usize;

/// The registers of a leaf, one a column.
#[derive(Clone, Debug)]
pub(super) struct Storage {
    pub ty: Type,
    pub columns: SmallVec<[Register; 1]>,
}

/// A leaf from outside the function.
#[derive(Clone, Debug)]
pub(super) struct Input {
    pub leaf: usize,
    pub name: Option<String>,
    pub storage: Storage,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Block {
    /// Before a jump, the last of these are the moves for its target's phis.
    pub lines: Vec<Line>,
    /// Only for its kind and its targets.
    pub terminator: Terminator,
    pub operands: Vec<Operand>,
    /// After a branch or a switch, the moves for the phis of each target that has some.
    pub edges: Vec<(BlockId, Vec<Line>)>,
}

#[derive(Clone, Debug)]
pub(super) enum Line {
    Alu(Alu),
    Fixed(Fixed),
}

/// Arithmetic, or a move. It reads all its sources before it writes.
#[derive(Clone, Debug)]
pub(super) struct Alu {
    /// `None` is a move.
    pub op: Option<Op>,
    /// The type of one lane of the result.
    pub ty: Type,
    pub saturate: bool,
    pub dest: Register,
    /// The lanes that it writes, in rising order.
    pub mask: Swizzle,
    /// Each has a lane for every one of `mask`. A dot's have their own count, and it writes all lanes alike.
    pub sources: SmallVec<[Source; 2]>,
}

/// An instruction of the skeleton.
#[derive(Clone, Debug)]
pub(super) struct Fixed {
    pub name: Cow<'static, str>,
    /// Its index in the function's block.
    pub index: u32,
    pub write_mask: Option<u16>,
    pub result: Option<Storage>,
    pub operands: Vec<Operand>,
}

/// An operand of the skeleton: a source for each column.
pub(super) type Operand = SmallVec<[Source; 1]>;

#[derive(Clone, Debug)]
pub(super) struct Source {
    /// The type of one lane.
    pub ty: Type,
    pub data: Data,
    pub modifiers: Modifiers,
    /// An extract operation and its index, applied first.
    pub extract: Option<(Op, Scalar)>,
}

#[derive(Clone, Debug)]
pub(super) enum Data {
    Register(Register, Swizzle),
    /// `None` is an undefined lane.
    Immediate(SmallVec<[Option<u64>; 4]>),
}

/// Applied in this order. `invert` comes with neither of the others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Modifiers {
    pub abs: bool,
    pub negate: bool,
    pub invert: bool,
}

impl Modifiers {
    /// The operations that they stand for on a source of this type, in order.
    pub fn operations(self, ty: Type) -> impl Iterator<Item = Op> {
        let negation = if ty.is_float() { Op::Fneg } else { Op::Ineg };
        [(self.abs, Op::Fabs), (self.negate, negation), (self.invert, Op::Inot)]
            .into_iter()
            .filter_map(|(is_set, op)| is_set.then_some(op))
    }
}

impl Source {
    pub fn len(&self) -> usize {
        match &self.data {
            Data::Register(_, lanes) => lanes.len(),
            Data::Immediate(lanes) => lanes.len(),
        }
    }

    /// Its register and lanes, unless it changes their bits.
    pub fn plain(&self) -> Option<(Register, &Swizzle)> {
        self.register().filter(|_| self.modifiers == Modifiers::default() && self.extract.is_none())
    }

    pub fn register(&self) -> Option<(Register, &Swizzle)> {
        match &self.data {
            Data::Register(register, lanes) => Some((*register, lanes)),
            Data::Immediate(_) => None,
        }
    }
}

impl Alu {
    /// Writes other lanes: `mask[i]` gets what its `picks[i]`th lane got.
    pub fn reswizzle(&mut self, mask: Swizzle, picks: &[usize]) {
        self.mask = mask;
        for source in self.sources.iter_mut().filter(|_| self.op != Some(Op::Fdot)) {
            match &mut source.data {
                Data::Register(_, lanes) => *lanes = picks.iter().map(|&pick| lanes[pick]).collect(),
                Data::Immediate(lanes) => *lanes = picks.iter().map(|&pick| lanes[pick]).collect(),
            }
        }
    }
}

impl Line {
    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        let (sources, operands) = match self {
            Self::Alu(alu) => (&alu.sources[..], &[][..]),
            Self::Fixed(fixed) => (&[][..], &fixed.operands[..]),
        };
        sources.iter().chain(operands.iter().flatten())
    }

    pub fn sources_mut(&mut self) -> impl Iterator<Item = &mut Source> {
        let (sources, operands) = match self {
            Self::Alu(alu) => (&mut alu.sources[..], &mut [][..]),
            Self::Fixed(fixed) => (&mut [][..], &mut fixed.operands[..]),
        };
        sources.iter_mut().chain(operands.iter_mut().flatten())
    }
}

impl Block {
    /// What its terminator and its edges read.
    pub fn last_sources(&self) -> impl Iterator<Item = &Source> {
        self.operands.iter().flatten().chain(self.edges.iter().flat_map(|edge| &edge.1).flat_map(Line::sources))
    }

    pub fn sources_mut(&mut self) -> impl Iterator<Item = &mut Source> {
        let lines = self.lines.iter_mut().chain(self.edges.iter_mut().flat_map(|edge| &mut edge.1));
        lines.flat_map(Line::sources_mut).chain(self.operands.iter_mut().flatten())
    }
}

impl Listing {
    /// How many instructions are arithmetic or moves.
    pub fn alu_count(&self) -> usize {
        let lines =
            self.blocks.iter().flat_map(|block| block.edges.iter().flat_map(|edge| &edge.1).chain(&block.lines));
        lines.filter(|line| matches!(line, Line::Alu(_))).count()
    }

    pub(super) fn add_register(&mut self, lanes: usize) -> Register {
        self.widths.push(lanes as u8);
        self.widths.len() - 1
    }
}
