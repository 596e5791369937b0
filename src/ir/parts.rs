//! Taking one column or lane of a value, and replacing one.

use smallvec::SmallVec;

use super::{Builder, Graph, Op, Value};

impl Graph {
    /// The column, the lane, or the lane of a column that `path` leads to. That of an undef is an undef of its own,
    /// which can be chosen alone.
    pub fn part(&mut self, whole: Value, path: &[u32]) -> Value {
        path.iter().fold(whole, |whole, &index| {
            let node = self[whole];
            match (node.op, node.ty.is_matrix()) {
                (Op::Undef, true) => self.undef(node.ty.with_columns(1)),
                (Op::Undef, false) => self.undef(node.ty.scalar()),
                (_, true) => self.column(whole, index as u8),
                (_, false) => self.lane(whole, index as u8),
            }
        })
    }

    /// How many columns a matrix has, or lanes any other value.
    pub fn part_count(&self, whole: Value) -> u32 {
        let ty = self.ty(whole);
        if ty.is_matrix() { ty.columns.into() } else { ty.lanes.into() }
    }

    /// The columns of a matrix, or the lanes of any other value.
    pub fn parts(&mut self, whole: Value) -> SmallVec<[Value; 4]> {
        (0..self.part_count(whole)).map(|index| self.part(whole, &[index])).collect()
    }

    /// `whole`, with `new` in place of the part that `path` leads to.
    pub fn with_part(&mut self, whole: Value, path: &[u32], new: Value) -> Value {
        let Some((&index, rest)) = path.split_first() else { return new };
        let mut parts = self.parts(whole);
        parts[index as usize] = self.with_part(parts[index as usize], rest, new);
        if self.ty(whole).is_matrix() { self.mat(&parts) } else { self.vec(&parts) }
    }
}
