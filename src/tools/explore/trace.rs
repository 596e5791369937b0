//! What the rules did in one shader.

use std::collections::BTreeMap;

use egg::Id;
use rustc_hash::{FxHashMap, FxHashSet};

use super::proof::{Step, canonical, prove_stage};
use super::watch::{Cost, watch};
use crate::egraph::saturate::{RuleActivity, Saturation};
use crate::ir::{Node, Op};
use crate::pipeline::{Observer, Part, StageRecord};
use crate::rules::Rule;
use crate::{Options, Program};

/// Growth is measured against at least this many nodes: doubling a handful is no blow-up.
const LEAST_INPUT: usize = 100;

/// What the rules did in one shader. Rules go by their index in the set.
#[derive(Clone, Debug, Default)]
pub struct Trace {
    /// The shader's cost before.
    pub before: Cost,
    /// Its cost after.
    pub after: Cost,
    pub(super) usage: BTreeMap<usize, Usage>,
    pub(super) proofs: Proofs,
}

/// What one rule did to the e-graphs.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Usage {
    pub activity: RuleActivity,
    /// The most nodes that it added to one e-graph, for each node of that e-graph's input.
    pub growth: f64,
}

/// The rules in the proofs of the extracted program.
#[derive(Clone, Debug, Default)]
pub(super) struct Proofs {
    /// How many steps each has.
    pub steps: BTreeMap<usize, u64>,
    /// How often the second matched something that the first had made.
    pub enablings: BTreeMap<[usize; 2], u64>,
}

impl Trace {
    /// Optimizes a program, and watches.
    pub fn of(program: &Program, options: &Options) -> Self {
        let rules = options.rules.rules();
        let numbers = rules.iter().map(|rule| rule.name.as_str()).zip(0..).collect();
        let mut tracer = Tracer { rules, numbers, trace: Self::default(), pending: Proofs::default() };
        let (_, outcome) = watch(program, options, &mut tracer);
        Self { before: (&outcome.before).into(), after: (&outcome.after).into(), ..tracer.trace }
    }
}

impl Usage {
    pub fn add(&mut self, other: &Self) {
        self.activity.matches += other.activity.matches;
        self.activity.unions += other.activity.unions;
        self.activity.nodes += other.activity.nodes;
        self.activity.time += other.activity.time;
        self.growth = self.growth.max(other.growth);
    }
}

struct Tracer<'a> {
    rules: &'a [Rule],
    numbers: FxHashMap<&'a str, usize>,
    trace: Trace,
    /// Since the last verdict.
    pending: Proofs,
}

/// The first step to bring a node.
struct Maker {
    rule: usize,
    /// The term that it rewrote.
    from: Id,
    /// If it did not build the node, the class into which it moved it. Only that class's users gain by that.
    moved_into: Option<Id>,
}

impl Observer for Tracer<'_> {
    fn stage(&mut self, mut record: StageRecord<'_>) {
        self.count_usage(record.saturation);
        let steps = prove_stage(&mut record).into_iter().flat_map(|proof| proof.steps);
        let steps: Vec<(usize, Step)> = steps.filter_map(|step| Some((*self.numbers.get(step.rule)?, step))).collect();
        steps.iter().for_each(|&(rule, _)| *self.pending.steps.entry(rule).or_default() += 1);
        self.find_enablings(record.saturation, &steps);
    }

    fn fruitless(&mut self, saturation: &Saturation) {
        self.count_usage(saturation);
    }

    fn verdict(&mut self, _: usize, _: Part, kept: bool) {
        let Proofs { steps, enablings } = std::mem::take(&mut self.pending);
        if kept {
            for (rule, count) in steps {
                *self.trace.proofs.steps.entry(rule).or_default() += count;
            }
            for (pair, count) in enablings {
                *self.trace.proofs.enablings.entry(pair).or_default() += count;
            }
        }
    }
}

impl Tracer<'_> {
    fn count_usage(&mut self, saturation: &Saturation) {
        let input = saturation.inputs.len().max(LEAST_INPUT) as f64;
        let tried = |(_, activity): &(usize, &RuleActivity)| activity.matches > 0 || !activity.time.is_zero();
        for (rule, &activity) in saturation.activity.iter().enumerate().filter(tried) {
            self.trace.usage.entry(rule).or_default().add(&Usage { activity, growth: activity.nodes as f64 / input });
        }
    }

    /// A step enables another that matches a node which it built, or which it moved up into a new place.
    fn find_enablings(&mut self, saturation: &Saturation, steps: &[(usize, Step)]) {
        let egraph = &saturation.egraph;
        let top = |term: Id| canonical(egraph, egraph.id_to_node(term));
        let written: FxHashSet<Node> = saturation.inputs.iter().map(|(_, node)| canonical(egraph, node)).collect();
        let steps = steps.iter().map(|&(rule, step)| (rule, step.forward()));
        let steps: Vec<_> =
            steps.map(|(rule, step)| (rule, step, step.touched(egraph, Some(&self.rules[rule])))).collect();
        let mut makers = FxHashMap::<Node, Maker>::default();
        for (rule, step, [_, built]) in &steps {
            for node in built.iter().map(|&term| top(term)).filter(|node| !written.contains(node)) {
                makers.entry(node).or_insert(Maker { rule: *rule, from: step.from, moved_into: None });
            }
        }
        for (rule, step, _) in &steps {
            let moved_into = Some(egraph.find(step.to));
            makers.entry(top(step.to)).or_insert(Maker { rule: *rule, from: step.from, moved_into });
        }
        for (rule, step, [matched, _]) in &steps {
            let is_in_pattern = |node: &Node| self.rules[*rule].lhs.ops().any(|op| op == node.op);
            let operands = matched.iter().flat_map(|&term| egraph.id_to_node(term).args());
            let constants = operands.map(|&term| top(term)).filter(|node| node.op == Op::Const);
            let nodes = matched.iter().map(|&term| top(term)).filter(is_in_pattern).chain(constants);
            let found = nodes.filter_map(|node| makers.get(&node));
            let others =
                found.filter(|maker| maker.from != step.from && maker.moved_into != Some(egraph.find(step.from)));
            for maker in others.map(|maker| maker.rule).collect::<FxHashSet<usize>>() {
                *self.pending.enablings.entry([maker, *rule]).or_default() += 1;
            }
        }
    }
}
