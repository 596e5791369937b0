//! Checking that every operation which a model `lacks` has another spelling.

use super::{Error, Model, STAGES, Target};
use crate::ir::Op;
use crate::rules::{Pattern, RuleSet, Timing};

impl Target {
    /// Refuses a model that lacks an operation which `rules` cannot spell with those that it has.
    pub fn check_lowerings(&self, rules: &RuleSet) -> Result<(), Error> {
        let stuck = STAGES.iter().find_map(|&(stage, _)| self.model(stage).unlowered(rules).first().copied());
        stuck.map_or(Ok(()), |op| Err(Error::NotLowered { model: self.name.clone(), op }))
    }
}

impl Model {
    /// Strikes off one lacking operation after another, as a rule spells it without the rest.
    fn unlowered(&self, rules: &RuleSet) -> Vec<Op> {
        let mut stuck: Vec<Op> = self.lacks.iter().copied().filter(|&op| !needs_no_rule(op)).collect();
        while let Some(index) = stuck.iter().position(|&op| is_lowered(op, &stuck, rules)) {
            stuck.remove(index);
        }
        stuck
    }
}

/// Compounds are expanded by their definitions. The others are what two operations are joined into, where the target
/// has them.
fn needs_no_rule(op: Op) -> bool {
    op.is_compound() || matches!(op, Op::Ffma | Op::Fmulz | Op::Ffmaz | Op::Fsub | Op::Isub)
}

fn is_lowered(op: Op, stuck: &[Op], rules: &RuleSet) -> bool {
    // A built-in rule is parsed when it is first asked for, so most are ruled out before that.
    let candidates = (0..rules.len()).filter(|&number| rules.matched_ops(number).contains(op));
    candidates.map(|number| rules.rule(number)).any(|rule| {
        rule.timing == Timing::Lowering
            && matches!(rule.lhs, Pattern::Op(root, _) if root == op)
            && !rule.rhs.ops().any(|made| stuck.contains(&made))
    })
}
