//! Pricing a pass's proposal: its arithmetic is copied out, simplified in a small e-graph, and extracted.

use rustc_hash::FxHashMap;

use crate::egraph::cost::Driver;
use crate::egraph::extract::{Solver, extract};
use crate::egraph::saturate::{Budget, Phase, RewriteCount, RuleIndex, Surroundings};
use crate::ir::{Block, Builder, Cfg, Function, Leaf, Op, Value};
use crate::passes::Judge;
use crate::target::Model;
use crate::target::{Level, lower};

/// A proposal is small, and there may be many.
const BUDGET: Budget = Budget { rounds: 2, growth: 2, slack: 40, vectors_only: false };

pub(super) struct EGraphJudge<'a> {
    pub model: &'a Model,
    pub index: &'a RuleIndex<'a>,
}

impl Judge for EGraphJudge<'_> {
    fn model(&self) -> &Model {
        self.model
    }

    fn price(&mut self, function: &Function, roots: &[Value], is_inside: &dyn Fn(Value) -> bool) -> f64 {
        let (mut region, roots) = copy_region(function, roots, is_inside);
        let surroundings = Surroundings::of(&region, &Cfg::of(&region));
        let driver = Driver { model: self.model, index: self.index, surroundings, explain: false };
        let (roots, mut count) = (lower(&mut region, &roots, &[], self.model, Level::Machine), RewriteCount::default());
        let mut cleaned = driver.clean_up_within(&region, roots, &[], BUDGET, &mut count);
        let applied = count.applied;
        cleaned.saturation.run(self.index, &[Phase::Cleanup, Phase::Algebra], BUDGET, &mut count);
        if count.applied > applied
            && let Some(found) = extract(&cleaned.saturation, &cleaned.classes, self.model, Solver::Descent, true)
            && found.beats(&cleaned.extraction)
        {
            cleaned.extraction = found;
        }
        cleaned.estimate(self.model).work(self.model)
    }
}

/// A function of one block that computes `roots`, with an input for each value outside.
fn copy_region(function: &Function, roots: &[Value], is_inside: &dyn Fn(Value) -> bool) -> (Function, Vec<Value>) {
    let (mut region, mut copies) = (Function::default(), FxHashMap::<Value, Value>::default());
    region.add_block(Block::default());
    let mut pending = roots.to_vec();
    while let Some(&value) = pending.last() {
        let mut node = function.graph[value];
        let is_copied = node.op != Op::Input && (is_inside(value) || function.graph.constants(value).is_some());
        if copies.contains_key(&value) {
            pending.pop();
        } else if !is_copied || node.op == Op::Undef {
            let uniform = function.leaf(value).is_some_and(|leaf| leaf.uniform);
            copies.insert(value, region.add_leaf(node.ty, Leaf { uniform, ..Leaf::default() }));
        } else if let Some(&missing) = node.args().iter().find(|arg| !copies.contains_key(arg)) {
            pending.push(missing);
        } else {
            node.imm = if node.guard().is_some() { 0 } else { node.imm };
            copies.insert(value, region.graph.add(node.map(|arg| copies[&arg])));
        }
    }
    (region, roots.iter().map(|root| copies[root]).collect())
}
