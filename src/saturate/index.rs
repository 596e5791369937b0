//! The rules of one run, arranged for matching.

use super::analysis::op_bit;
use crate::ir::{Freedoms, Op, Properties};
use crate::rules::{Pattern, Rule, RuleSet};
use crate::target::Model;

/// When a rule runs. Its file's name decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// `cleanup-*`: what every driver does. Also `lowering-*`, for an operation that the target lacks.
    Cleanup,
    /// Every other file; `preamble-*` only for a target that has one.
    Algebra,
    /// `fused-*`: a target's fused forms, which nothing else needs to match.
    Fused,
}

impl Phase {
    pub(super) const COUNT: usize = 3;
}

/// A rule under its root operation.
pub(super) struct Entry {
    pub rule: usize,
    pub phase: Phase,
    /// It assumes finite values and spreads one over a sum, where the driver would not: `(1 - a) / x` must not become
    /// `1/x - a/x`, which is NaN at zero.
    pub avoids_poles: bool,
    /// It assumes no NaN at a clamp or a comparison, which is where shaders get rid of one.
    pub avoids_holes: bool,
    /// For each operand, the operation that its class must hold; 0 for any.
    pub operand_ops: [u128; 3],
}

/// The rules that apply to one model, by their root operation.
pub struct RuleIndex<'a> {
    pub(super) rules: &'a [Rule],
    pub(super) by_root: Vec<Vec<Entry>>,
    chains: Vec<usize>,
}

impl<'a> RuleIndex<'a> {
    /// Indexes the rules for which `enabled` holds.
    pub fn new(set: &'a RuleSet, model: &Model, enabled: impl Fn(&Rule) -> bool) -> Self {
        let mut index =
            Self { rules: set.rules(), by_root: Op::ALL.iter().map(|_| Vec::new()).collect(), chains: Vec::new() };
        for (number, rule) in set.rules().iter().enumerate().filter(|(_, rule)| enabled(rule)) {
            let Pattern::Op(root, operands) = &rule.lhs else { continue };
            let phase = match rule.file.split_once('-').map(|(prefix, _)| prefix) {
                Some("lowering") if model.has(*root) => continue,
                Some("preamble") if !model.features.preamble => continue,
                Some("cleanup" | "lowering") => Phase::Cleanup,
                Some("fused") => Phase::Fused,
                _ => Phase::Algebra,
            };
            if rule.chain {
                index.chains.push(number);
                continue;
            }
            let operand_ops = std::array::from_fn(|at| match operands.get(at) {
                Some(Pattern::Op(op, _)) => op_bit(*op),
                Some(Pattern::Literal(_)) => op_bit(Op::Const),
                Some(Pattern::Var(id)) if rule.variables[*id].constant => op_bit(Op::Const),
                _ => 0,
            });
            let mentions = |side: &Pattern, id| side.variables().filter(|&other| other == id).count();
            let repeats = || (0..rule.variables.len()).any(|id| mentions(&rule.rhs, id) > mentions(&rule.lhs, id));
            let distributes = *root == Op::Fmul && matches!(rule.rhs, Pattern::Op(Op::Fdot | Op::Fmatmul, _));
            let avoids_poles =
                phase == Phase::Algebra && rule.needs.contains(Freedoms::NINF) && (distributes || repeats());
            let scrubs = |op| matches!(op, Op::Fsat | Op::Fmin | Op::Fmax | Op::Flt | Op::Fge);
            let avoids_holes = rule.needs.contains(Freedoms::NNAN) && rule.lhs.ops().any(scrubs);
            index.by_root[*root as usize].push(Entry { rule: number, phase, avoids_poles, avoids_holes, operand_ops });
        }
        index
    }

    /// The `:chain` rule of the form `(outer (inner ..) ..)`: associativity if they are the same operation,
    /// else distributivity.
    pub(super) fn chain_law(&self, outer: Op, inner: Op) -> Option<usize> {
        self.chains.iter().copied().find(|&number| match &self.rules[number].lhs {
            Pattern::Op(root, operands) if *root == outer && outer.has(Properties::COMMUTATIVE) => {
                operands.iter().any(|operand| matches!(operand, Pattern::Op(op, _) if *op == inner))
            }
            _ => false,
        })
    }
}
