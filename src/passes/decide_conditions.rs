//! Deciding the comparisons that ranges prove, and the branches that an earlier branch has decided.
//!
//! ```text
//! before   step(0, smoothstep(a, b, x))      if (i < 4) { if (i < 8) f(); }
//! after    1                                 if (i < 4) { if (true) f(); }
//! ```
//!
//! The e-graph knows ranges too, but its values float, so it cannot use what holds only inside a branch.

use crate::analysis::Ranges;
use crate::ir::{BlockId, Builder, Cfg, Editor, Function, Globals, Op, Properties, Scalar, Terminator, Type, Value};

/// How many of the branches around it are asked about a branch.
const MAX_ASSUMPTIONS: usize = 6;

/// Gives whether anything was decided.
pub fn decide_conditions(function: &mut Function, globals: &mut Globals) -> bool {
    let (comparisons, branches) = (constant_comparisons(function), decided_branches(function));
    let mut editor = Editor::new(function, globals);
    for (value, result) in comparisons {
        let graph = &mut editor.function.graph;
        let (constant, lanes) = (graph.constant(result), graph.ty(value).lanes);
        let constant = graph.splat(constant, lanes);
        editor.replace(value, constant);
    }
    for (block, holds) in branches {
        let condition = editor.function.graph.constant(Scalar::new(Type::BOOL, holds.into()));
        editor.function[block].terminator.args_mut()[0] = condition;
        editor.touch();
    }
    editor.finish()
}

fn constant_comparisons(function: &Function) -> Vec<(Value, Scalar)> {
    let (graph, mut ranges) = (&function.graph, Ranges::new(function));
    let compares = |&value: &Value| {
        let node = &graph[value];
        let tests = node.ty.is_bool() && !node.op.has(Properties::STRUCTURE) && !graph.ty(node.args()[0]).is_bool();
        // What is constant anyway, the driver folds too.
        (tests || node.op == Op::Fstep) && node.args().iter().any(|&arg| graph.constants(arg).is_none())
    };
    let values = graph.reachable(function.roots()).into_iter().filter(compares);
    values.filter_map(|value| Some((value, ranges.of(value).constant()?))).collect()
}

fn decided_branches(function: &Function) -> Vec<(BlockId, bool)> {
    let cfg = Cfg::of(function);
    // By block, the nearest block at or above it that one outcome of a branch leads to.
    let mut arms: Vec<Option<BlockId>> = vec![None; function.blocks.len()];
    let outcome = |arm: BlockId| match *cfg.predecessors(arm) {
        [from] => match function[from].terminator {
            Terminator::Branch { condition, targets: [yes, no] } if yes != no => Some((condition, arm == yes)),
            _ => None,
        },
        _ => None,
    };
    let mut decided = Vec::new();
    for &block in &cfg.order {
        arms[block.index()] = outcome(block).map(|_| block).or_else(|| arms[cfg.dominator(block)?.index()]);
        let Terminator::Branch { condition, .. } = function[block].terminator else { continue };
        if function[block].feeds_position || arms[block.index()].is_none() || function.graph[condition].op == Op::Const
        {
            continue;
        }
        let around = std::iter::successors(arms[block.index()], |&arm| arms[cfg.dominator(arm)?.index()]);
        let mut ranges = Ranges::new(function);
        let outcomes: Vec<_> = around.take(MAX_ASSUMPTIONS).filter_map(outcome).collect();
        outcomes.into_iter().rev().for_each(|(condition, holds)| ranges.assume(condition, holds));
        decided.extend(ranges.of(condition).truth().map(|holds| (block, holds)));
    }
    decided
}
