//! Checking that a function is well typed, and that every value is there where it is used.

use super::{BlockId, Builder, Cfg, Function, Graph, Node, Op, Point, Slot, Terminator, Type};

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
    // By index, the first place at which each value can be computed.
    let mut ready = vec![Point::default(); graph.len()];
    for value in graph.reachable(function.roots()) {
        let node = &graph[value];
        if !is_well_typed(graph, node) {
            return Err(Malformed::IllTyped(node.op));
        }
        let mut point = function.earliest(value, &definitions);
        for operand in node.args().iter().map(|&arg| ready[usize::from(arg)]) {
            point = cfg.later(point, operand);
            if !cfg.precedes(operand, point) {
                return Err(Malformed::Unavailable(point.block));
            }
        }
        ready[usize::from(value)] = point;
    }
    for slot in function.slots() {
        let point = function.use_point(slot);
        if wanted_type(function, slot).is_some_and(|wanted| wanted != graph.ty(function[slot])) {
            return Err(Malformed::IllTypedSkeleton(point.block));
        }
        if cfg.rank(point.block).is_some() && !cfg.precedes(ready[usize::from(function[slot])], point) {
            return Err(Malformed::Unavailable(point.block));
        }
    }
    Ok(())
}

fn is_well_typed(graph: &Graph, node: &Node) -> bool {
    if let Some(lanes) = node.swizzle() {
        let source = graph.ty(node.args()[0]);
        return source.with_lanes(node.ty.lanes) == node.ty && lanes.iter().all(|&lane| lane < source.lanes);
    }
    node.op.is_leaf() || graph.result_type(node.op, node.args()) == Some(node.ty)
}

/// The type that an operand of the skeleton must have, if the IR knows of one.
fn wanted_type(function: &Function, slot: Slot) -> Option<Type> {
    match slot {
        Slot::Phi(block, index, _) => Some(function.graph.ty(function[block].phis[index as usize].result)),
        Slot::Terminator(block, _) => {
            matches!(function[block].terminator, Terminator::Branch { .. }).then_some(Type::BOOL)
        }
        Slot::Inst(..) => None,
    }
}
