//! Checking that a function is well typed, and that every value is there where it is used.

use super::{BlockId, Builder, Cfg, Definition, Function, Op, Slot, Type};

/// What is wrong with a function.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Malformed {
    /// An operation whose types do not fit.
    #[error("{0} has operands of the wrong type")]
    IllTyped(Op),
    /// A phi or a branch whose types do not fit.
    #[error("a phi or branch of block {} has an operand of the wrong type", .0.0)]
    IllTypedSkeleton(BlockId),
    /// A use that its definition does not dominate.
    #[error("block {} uses a value that is not defined on every path to it", .0.0)]
    Unavailable(BlockId),
}

/// Checks the types and the dominance of everything that the skeleton uses.
pub fn verify(function: &Function) -> Result<(), Malformed> {
    let (graph, cfg, definitions) = (&function.graph, Cfg::of(function), function.definitions());
    // For each value, the block and the instruction count after which it can be computed.
    let mut ready = vec![(BlockId(0), 0); graph.len()];
    let precedes = |a: (BlockId, u32), b: (BlockId, u32)| if a.0 == b.0 { a.1 <= b.1 } else { cfg.dominates(a.0, b.0) };
    for value in graph.reachable(function.roots()) {
        let node = &graph[value];
        let types: smallvec::SmallVec<[Type; 4]> = node.args().iter().map(|&arg| graph.ty(arg)).collect();
        let well_typed = match node.swizzle() {
            Some(lanes) => {
                types[0].with_lanes(node.ty.lanes) == node.ty && lanes.iter().all(|&lane| lane < types[0].lanes)
            }
            None => node.op.is_leaf() || node.op.result_type(&types) == Some(node.ty),
        };
        if !well_typed {
            return Err(Malformed::IllTyped(node.op));
        }
        let mut time = match function.leaf_index(value).map(|leaf| definitions[leaf]) {
            Some(Definition::Inst(block, index)) => (block, index + 1),
            Some(definition) => (definition.block(), 0),
            None => (node.guard().unwrap_or_default(), 0),
        };
        for operand in node.args().iter().map(|&arg| ready[usize::from(arg)]) {
            if precedes(time, operand) {
                time = operand;
            } else if !precedes(operand, time) {
                return Err(Malformed::Unavailable(time.0));
            }
        }
        ready[usize::from(value)] = time;
    }
    for slot in function.slots() {
        let (block, ty) = (function.use_block(slot), graph.ty(function[slot]));
        let (time, well_typed) = match slot {
            Slot::Inst(_, index, _) => (index, true),
            Slot::Phi(home, index, _) => (u32::MAX, graph.ty(function[home].phis[index as usize].result) == ty),
            Slot::Terminator(..) => {
                (u32::MAX, ty == Type::BOOL || !matches!(function[block].terminator, super::Terminator::Branch { .. }))
            }
        };
        if !well_typed {
            return Err(Malformed::IllTypedSkeleton(block));
        }
        if cfg.rank(block).is_some() && !precedes(ready[usize::from(function[slot])], (block, time)) {
            return Err(Malformed::Unavailable(block));
        }
    }
    Ok(())
}
