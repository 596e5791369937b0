//! One pure operation and its operands.

use super::{BlockId, Mode, Op, Properties, Scalar, Type};

/// Names a node of a `Graph`, or a class of an e-graph.
pub use egg::Id as Value;

/// A pure operation. Graphs and e-graphs share this type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Node {
    /// What it computes.
    pub op: Op,
    /// The result's type.
    pub ty: Type,
    /// `Mode::FREE` unless the operation has `Properties::MODE`.
    pub mode: Mode,
    /// A constant's bits, a leaf's or undef's number, a packed `Swizzle`, a column's index, a guard (see
    /// [`Node::guard`]), [`Node::COUNT_IN_RANGE`] or [`Node::TIES_EITHER_WAY`]. Otherwise 0.
    pub imm: u64,
    /// Tells apart copies of one expression that are to be computed in different branches.
    pub copy: u16,
    operands: [Value; Self::MAX_ARGS],
    arity: u8,
}

impl Node {
    /// The most operands of any node.
    pub(crate) const MAX_ARGS: usize = 4;

    /// In `imm` of a shift by a variable: the source promised a count below the width, as SPIR-V does, so
    /// writing it back needs no mask.
    pub const COUNT_IN_RANGE: u64 = 1;

    /// In `imm` of a `fround_even`: the source is SPIR-V's `Round`, which lets the driver round a half either way.
    pub const TIES_EITHER_WAY: u64 = 1;

    /// A node as given, unchecked. `Builder` is the usual way to make one.
    pub fn new(op: Op, ty: Type, args: &[Value], mode: Mode, imm: u64) -> Self {
        let mut operands = [Value::from(0); Self::MAX_ARGS];
        operands[..args.len()].copy_from_slice(args);
        let mode = if op.has(Properties::MODE) { mode } else { Mode::FREE };
        Self { op, ty, mode, imm, copy: 0, operands, arity: args.len() as u8 }
    }

    /// The operands.
    pub fn args(&self) -> &[Value] {
        &self.operands[..usize::from(self.arity)]
    }

    /// The operands, to replace.
    pub fn args_mut(&mut self) -> &mut [Value] {
        &mut self.operands[..usize::from(self.arity)]
    }

    /// The same node over other operands.
    pub fn map(mut self, mut replace: impl FnMut(Value) -> Value) -> Self {
        self.args_mut().iter_mut().for_each(|arg| *arg = replace(*arg));
        self
    }

    /// The value of a constant node.
    pub fn constant(&self) -> Option<Scalar> {
        (self.op == Op::Const).then_some(Scalar { ty: self.ty, bits: self.imm })
    }

    /// Whether it rounds a half whichever way the driver likes.
    pub fn leaves_ties_open(&self) -> bool {
        (self.op, self.imm) == (Op::FroundEven, Self::TIES_EITHER_WAY)
    }

    /// The lanes that a swizzle node picks.
    pub fn swizzle(&self) -> Option<Swizzle> {
        (self.op == Op::Swizzle).then(|| (0..self.ty.lanes).map(|i| (self.imm >> (4 * i)) as u8 & 15).collect())
    }

    /// The `imm` of a swizzle that picks these lanes.
    pub(super) fn picking(lanes: &[u8]) -> u64 {
        lanes.iter().rev().fold(0, |imm, &lane| imm << 4 | u64::from(lane))
    }

    /// The block above which a `Properties::GUARDED` operation must not move.
    pub fn guard(&self) -> Option<BlockId> {
        (self.op.has(Properties::GUARDED) && self.imm > 0).then(|| BlockId(self.imm as u32 - 1))
    }

    /// The `imm` that keeps a guarded operation at or below `block`.
    pub fn guarded_by(block: BlockId) -> u64 {
        u64::from(block.0) + 1
    }
}

/// For each lane of a result, the source lane that it copies.
pub type Swizzle = smallvec::SmallVec<[u8; 4]>;

/// Lanes of a vector that has `width` of them, as NIR names them.
pub(crate) fn lane_letters(lanes: &[u8], width: u8) -> String {
    let names = if width <= Type::MAX_LANES { "xyzw" } else { "abcdefghijklmnop" }.as_bytes();
    lanes.iter().map(|&lane| char::from(names[usize::from(lane)])).collect()
}

/// Graphs hash every node that they add or find, and a few whole words are much quicker than many small fields.
impl std::hash::Hash for Node {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        let Self { op, ty, mode, .. } = *self;
        let [copy, _] = self.copy.to_le_bytes();
        let head = [op as u8, ty.kind as u8, ty.bits, ty.lanes, ty.columns, mode.usable.bits(), self.arity, copy];
        let [a, b, c, d] = self.operands.map(|operand| usize::from(operand) as u64);
        [u64::from_le_bytes(head), self.imm, a << 32 | b, c << 32 | d]
            .into_iter()
            .for_each(|word| state.write_u64(word));
    }
}

impl egg::Language for Node {
    type Discriminant = Op;

    fn discriminant(&self) -> Op {
        self.op
    }

    fn matches(&self, other: &Self) -> bool {
        (self.op, self.ty, self.mode, self.imm, self.arity) == (other.op, other.ty, other.mode, other.imm, other.arity)
    }

    fn children(&self) -> &[Value] {
        self.args()
    }

    fn children_mut(&mut self) -> &mut [Value] {
        self.args_mut()
    }
}

/// The node's head, without its operands.
impl std::fmt::Display for Node {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if let Some(constant) = self.constant() {
            return write!(f, "{constant}");
        }
        if let Some(lanes) = self.swizzle() {
            let width = lanes.iter().max().map_or(0, |last| last + 1);
            return write!(f, ".{}", lane_letters(&lanes, width));
        }
        match self.op {
            Op::Input | Op::Undef | Op::Column => write!(f, "{}{}", self.op, self.imm),
            Op::Vec => write!(f, "vec{}", self.arity),
            op => write!(f, "{op}"),
        }
    }
}
