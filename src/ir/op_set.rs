//! Sets of operations, small enough to copy.

use super::Op;

const _: () = assert!(Op::ALL.len() <= u128::BITS as usize, "an OpSet has a bit for each operation");

/// A set of operations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct OpSet(u128);

impl OpSet {
    pub fn contains(self, op: Op) -> bool {
        self.covers(op.into())
    }

    /// Whether it has every operation of `other`.
    pub fn covers(self, other: Self) -> bool {
        other.0 & !self.0 == 0
    }

    pub fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl From<Op> for OpSet {
    fn from(op: Op) -> Self {
        Self(1 << op as u32)
    }
}

impl FromIterator<Op> for OpSet {
    fn from_iter<I: IntoIterator<Item = Op>>(ops: I) -> Self {
        ops.into_iter().fold(Self::default(), |set, op| set.union(op.into()))
    }
}
