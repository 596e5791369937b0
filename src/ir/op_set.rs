//! Sets of operations, small enough to copy.

use super::Op;

const WORDS: usize = Op::ALL.len().div_ceil(64);

/// A set of operations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct OpSet([u64; WORDS]);

impl OpSet {
    pub fn contains(self, op: Op) -> bool {
        self.0[op as usize / 64] >> (op as usize % 64) & 1 == 1
    }

    /// Whether it has every operation of `other`.
    pub fn covers(self, other: Self) -> bool {
        (0..WORDS).fold(0, |missing, at| missing | other.0[at] & !self.0[at]) == 0
    }

    pub fn union(self, other: Self) -> Self {
        Self(std::array::from_fn(|at| self.0[at] | other.0[at]))
    }
}

impl From<Op> for OpSet {
    fn from(op: Op) -> Self {
        Self(std::array::from_fn(|at| u64::from(at == op as usize / 64) << (op as usize % 64)))
    }
}

impl FromIterator<Op> for OpSet {
    fn from_iter<I: IntoIterator<Item = Op>>(ops: I) -> Self {
        ops.into_iter().fold(Self::default(), |set, op| set.union(op.into()))
    }
}
