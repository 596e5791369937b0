//! The rules of one run, arranged for matching.

use std::cell::{Ref, RefCell};

use super::associate::ChainEntry;
use super::regroup::ASSOCIATIVE;
use crate::ir::{Freedoms, Op, OpSet, Properties};
use crate::rules::{Pattern, Rule, RuleSet, Timing};
use crate::target::Model;

/// When a rule runs, on the target at hand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// What every driver does, and the lowering of an operation that the target lacks.
    Cleanup,
    /// What may gain beyond that.
    Algebra,
    /// A target's fused forms, which nothing else needs to match.
    Fused,
}

impl Phase {
    pub(super) const ALL: [Self; 3] = [Self::Cleanup, Self::Algebra, Self::Fused];

    /// The phase of a rule whose left side is a `root`; `None` if it does not run on this model.
    fn of(rule: &Rule, root: Op, model: &Model) -> Option<Self> {
        match rule.timing {
            Timing::Lowering if model.has(root) => None,
            Timing::Preamble if !model.features.preamble => None,
            Timing::Cleanup | Timing::Lowering => Some(Self::Cleanup),
            Timing::Algebra | Timing::Preamble => Some(Self::Algebra),
            Timing::Fused => Some(Self::Fused),
        }
    }
}

/// What the matcher needs to know of a rule, besides its patterns.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    /// Its number in the set.
    pub rule: usize,
    pub phase: Phase,
    /// It assumes finite values and spreads one over a sum, where the driver would not: `(1 - a) / x` must not become
    /// `1/x - a/x`, which is NaN at zero.
    pub avoids_infinities: bool,
    /// It assumes no NaN at a clamp or a comparison, which is where shaders get rid of one.
    pub avoids_nans: bool,
    /// It brings in a transpose, which would reach the output from the lane stage, where nothing spells it out again.
    /// GLSL ES 1.00 has none, and only vec4 hardware gains from one.
    pub is_for_vectors: bool,
    /// For each operand, the operation that its class must hold, if any.
    operand_ops: [OpSet; 3],
}

/// The operation that a class must hold to match a part of a rule's left side, if any.
pub(super) fn required_op(rule: &Rule, pattern: &Pattern) -> OpSet {
    match pattern {
        Pattern::Op(op, _) => (*op).into(),
        Pattern::Literal(_) => Op::Const.into(),
        Pattern::Var(id) if rule.variables[*id].constant => Op::Const.into(),
        _ => OpSet::default(),
    }
}

impl Entry {
    fn new(number: usize, rule: &Rule, root: Op, phase: Phase, model: &Model) -> Self {
        let required = |operand| required_op(rule, operand);
        let operand_ops = std::array::from_fn(|at| rule.lhs.operands().get(at).map_or(OpSet::default(), required));
        let mentions = |side: &Pattern, id| side.variables().filter(|&other| other == id).count();
        let repeats = || (0..rule.variables.len()).any(|id| mentions(&rule.rhs, id) > mentions(&rule.lhs, id));
        let distributes = root == Op::Fmul && matches!(rule.rhs, Pattern::Op(Op::Fdot | Op::Fmatmul, _));
        let avoids_infinities =
            phase == Phase::Algebra && rule.needs.contains(Freedoms::NINF) && (distributes || repeats());
        let scrubs = |op: Op| {
            matches!(op, Op::Fsat | Op::Fmin | Op::Fmax | Op::Flt | Op::Fge | Op::Fltu | Op::Fgeu | Op::Fequ | Op::Fneo)
        };
        let avoids_nans = rule.needs.contains(Freedoms::NNAN) && rule.lhs.ops().any(scrubs);
        let transposes = |side: &Pattern| side.ops().any(|op| op == Op::Ftranspose);
        let is_for_vectors = transposes(&rule.rhs) && !transposes(&rule.lhs) && !model.features.vec4;
        Self { rule: number, phase, avoids_infinities, avoids_nans, is_for_vectors, operand_ops }
    }

    /// Whether the rule may match a node whose operands' classes hold these operations.
    pub fn may_match(&self, held: &[OpSet; 3], commutes: bool) -> bool {
        let fits = |wanted: usize, at: usize| held[at].covers(self.operand_ops[wanted]);
        ((fits(0, 0) && fits(1, 1)) || (commutes && fits(0, 1) && fits(1, 0))) && fits(2, 2)
    }
}

/// The rules that apply to one model, by their root operation. A rule is looked at only once all the operations of its
/// left side have turned up.
pub struct RuleIndex<'a> {
    pub(super) rules: &'a RuleSet,
    model: &'a Model,
    enabled: Box<dyn Fn(&Rule) -> bool + 'a>,
    table: RefCell<Table>,
}

/// The rules whose left sides use only `ops`. Each list is in the order of the set.
pub(super) struct Table {
    ops: OpSet,
    pub by_root: Vec<Vec<Entry>>,
    /// For each associative operation, the rules that may match among the operands of its chains.
    pub by_chain: Vec<Vec<ChainEntry>>,
    chains: Vec<usize>,
}

impl<'a> RuleIndex<'a> {
    /// Indexes the rules for which `enabled` holds.
    pub fn new(rules: &'a RuleSet, model: &'a Model, enabled: impl Fn(&Rule) -> bool + 'a) -> Self {
        let table = Table {
            ops: OpSet::default(),
            by_root: vec![Vec::new(); Op::ALL.len()],
            by_chain: vec![Vec::new(); Op::ALL.len()],
            chains: Vec::new(),
        };
        Self { rules, model, enabled: Box::new(enabled), table: RefCell::new(table) }
    }

    /// A table that has at least the rules which can match among `ops`.
    pub(super) fn covering(&self, ops: OpSet) -> Ref<'_, Table> {
        let old = self.table.borrow().ops;
        if !old.covers(ops) {
            let mut table = self.table.borrow_mut();
            table.ops = old.union(ops);
            for number in 0..self.rules.len() {
                let needed = self.rules.matched_ops(number);
                if table.ops.covers(needed) && !old.covers(needed) {
                    self.enter(number, &mut table);
                }
            }
        }
        self.table.borrow()
    }

    fn enter(&self, number: usize, table: &mut Table) {
        let rule = self.rules.rule(number);
        let Pattern::Op(root, _) = rule.lhs else { return };
        let Some(phase) = Phase::of(rule, root, self.model).filter(|_| (self.enabled)(rule)) else { return };
        if rule.chain {
            table.chains.insert(table.chains.partition_point(|&other| other < number), number);
            return;
        }
        let entry = Entry::new(number, rule, root, phase, self.model);
        let entries = &mut table.by_root[root as usize];
        entries.insert(entries.partition_point(|other| other.rule < number), entry);
        let mentioned = self.rules.matched_ops(number);
        for op in ASSOCIATIVE.into_iter().filter(|&op| phase != Phase::Fused && mentioned.contains(op)) {
            if let Some(entry) = ChainEntry::new(entry, rule, op) {
                let entries = &mut table.by_chain[op as usize];
                entries.insert(entries.partition_point(|other| other.entry.rule < number), entry);
            }
        }
    }

    /// A rule that takes a vector through a product of matrices, in whose name points are split.
    pub(super) fn matrix_law(&self) -> Option<usize> {
        let table = self.covering(Op::Fmatmul.into());
        let is_product = |operand: &Pattern| matches!(operand, Pattern::Op(Op::Fmatmul, _));
        let mut rules = table.by_root[Op::Fmatmul as usize].iter().map(|entry| entry.rule);
        rules.find(|&number| self.rules.rule(number).lhs.operands().iter().any(is_product))
    }

    /// The `:chain` rule of the form `(outer (inner ..) ..)`: associativity if they are the same operation,
    /// else distributivity.
    pub(super) fn chain_law(&self, outer: Op, inner: Op) -> Option<usize> {
        let table = self.covering([outer, inner].into_iter().collect());
        table.chains.iter().copied().find(|&number| match &self.rules.rule(number).lhs {
            Pattern::Op(root, operands) if *root == outer && outer.has(Properties::COMMUTATIVE) => {
                operands.iter().any(|operand| matches!(operand, Pattern::Op(op, _) if *op == inner))
            }
            _ => false,
        })
    }
}
