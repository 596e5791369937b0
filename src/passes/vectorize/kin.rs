//! A guess at which scalars were once lanes of one vector: value numbering that is blind to lane indices.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use crate::ir::{Graph, Op, Properties, Value};

/// What a value has in common with its sibling lanes, and how it differs from them.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Kin {
    /// Equal for values that one expression computes from different lanes of the same vectors.
    pub family: u64,
    /// Grows with the lane, within a family.
    pub position: f64,
}

/// The kin of each of `values`, by index. They come operands first.
pub(super) fn find_kin(graph: &Graph, values: &[Value]) -> Vec<Kin> {
    let mut kin = vec![Kin::default(); graph.len()];
    for (rank, &value) in values.iter().enumerate() {
        let node = &graph[value];
        let operands = node.args().iter().map(|&arg| kin[usize::from(arg)]);
        kin[usize::from(value)] = if node.op == Op::Swizzle {
            let source = kin[usize::from(node.args()[0])];
            Kin { position: source.position + (node.imm & 15) as f64, ..source }
        } else if node.op.is_lanewise() {
            let mut families = [0; 3];
            operands.clone().zip(&mut families).for_each(|(operand, family)| *family = operand.family);
            if node.op.has(Properties::COMMUTATIVE) {
                families[..2].sort_unstable();
            }
            let position = operands.map(|operand| operand.position).sum();
            Kin { family: FxBuildHasher.hash_one((node.op, families)), position }
        } else {
            // Any scalar may be a lane beside others of its sort; a vector starts a family.
            Kin { family: FxBuildHasher.hash_one((node.op, if node.ty.is_scalar() { 0 } else { rank })), position: 0.0 }
        };
    }
    kin
}
