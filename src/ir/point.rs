//! Places in the skeleton, and their order.

use super::{BlockId, Cfg, Definition, Function, Slot, Value};

/// A place between two instructions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Point {
    /// Its block.
    pub block: BlockId,
    /// How many of the block's instructions have run.
    pub slot: u32,
}

impl Point {
    fn end_of(block: BlockId) -> Self {
        Self { block, slot: u32::MAX }
    }
}

impl Definition {
    /// The first place that has the value.
    pub(crate) fn point(self) -> Point {
        Point { block: self.block(), slot: if let Self::Inst(_, index) = self { index + 1 } else { 0 } }
    }
}

impl Function {
    /// Where an operand of the skeleton is needed.
    pub(crate) fn use_point(&self, slot: Slot) -> Point {
        match slot {
            Slot::Inst(block, index, _) => Point { block, slot: index },
            Slot::Phi(..) | Slot::Terminator(..) => Point::end_of(self.use_block(slot)),
        }
    }

    /// The first place that a value's own definition or guard allows, whatever its operands.
    pub(crate) fn earliest(&self, value: Value, definitions: &[Definition]) -> Point {
        match self.leaf_index(value) {
            Some(leaf) => definitions[leaf].point(),
            None => Point { block: self.graph[value].guard().unwrap_or_default(), slot: 0 },
        }
    }
}

impl Cfg {
    /// Whether every path to `b` has passed `a`.
    pub(crate) fn precedes(&self, a: Point, b: Point) -> bool {
        if a.block == b.block { a.slot <= b.slot } else { self.dominates(a.block, b.block) }
    }

    /// The later of two places on one path.
    pub(crate) fn later(&self, a: Point, b: Point) -> Point {
        if self.precedes(a, b) { b } else { a }
    }

    /// The last place that precedes both.
    pub(crate) fn meet(&self, a: Point, b: Point) -> Point {
        match (self.precedes(a, b), self.precedes(b, a)) {
            (true, _) => a,
            (_, true) => b,
            _ => Point::end_of(self.common_dominator(a.block, b.block)),
        }
    }
}
