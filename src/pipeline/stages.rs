//! Optimizing one set of expressions: matrix and vector algebra first, since `(P*V)*v` cannot be found again
//! once it is 80 scalar operations; then lanes; then the target's fused forms.

use rustc_hash::FxHashMap;

use super::observer::{Observer, StageRecord};
use super::{Effort, Options, Reader, Scope, Variant};
use crate::egraph::cost::{Cleaned, Driver, Estimate};
use crate::egraph::extract::{Optimality, Solver, extract};
use crate::egraph::saturate::{Budget, Phase, Regrouping, RewriteCount};
use crate::ir::{Builder, Function, Graph, Op, Properties, Slot, Value};
use crate::target::{Level, lower};

/// Fusing must finish, however far the algebra has grown the e-graph.
const FUSING_GROWTH: usize = 255;

impl Effort {
    fn budget(self, level: Level) -> Budget {
        let (rounds, growth, slack) = match self {
            Self::Low => (2, 2, 100),
            Self::Normal => (4, 4, 400),
            Self::High => (8, 8, 2000),
        };
        // A matrix chain takes a round for each of its first links.
        let vectors_only = level == Level::Vectors;
        Budget { rounds: if vectors_only { 64 * rounds } else { rounds }, growth, slack, vectors_only }
    }

    /// One grouping can open the way to another: a common factor, then a pair that the factors share.
    fn regroupings(self) -> usize {
        match self {
            Self::Low => 1,
            Self::Normal => 2,
            Self::High => 4,
        }
    }
}

/// What is computed whatever becomes of the expressions at hand, so that they can share it.
#[derive(Default)]
pub(super) struct Frozen {
    /// Its final roots.
    pub roots: Vec<Value>,
    /// Its roots between the two stages.
    pub vector_roots: Vec<Value>,
    /// What became of its lowered values.
    pub successors: FxHashMap<Value, Value>,
}

/// What the expressions at hand are.
pub(super) enum Start {
    /// The source's, perhaps with an e-graph to go on in, if that holds the same expressions.
    Source(Option<Box<Cleaned>>),
    /// An earlier result. Multiplying it out again would undo a grouping that the author chose.
    Result,
}

/// The stages, set up for one function.
pub(super) struct Stages<'a, 'o> {
    pub driver: Driver<'a>,
    pub options: &'a Options,
    pub count: &'a mut RewriteCount,
    pub optimality: &'a mut Optimality,
    pub observer: Option<&'a mut (dyn Observer + 'o)>,
}

impl Stages<'_, '_> {
    /// What a driver makes of `roots` unaided.
    pub fn baseline(&mut self, function: &mut Function, roots: &[Value], frozen: &[Value]) -> Cleaned {
        let lowered = lower(function, roots, frozen, self.driver.model, Level::Machine);
        self.driver.clean_up(function, lowered, frozen, self.count)
    }

    /// The cheapest form found of `roots`.
    pub fn optimize(
        &mut self,
        function: &mut Function,
        (slots, roots): (&[Slot], &[Value]),
        frozen: &Frozen,
        start: Start,
        variant: Variant,
    ) -> (Frozen, Estimate) {
        let model = self.driver.model;
        let vector_roots = self.vector_stage(function, slots, roots, frozen);
        let mut lowered = lower(function, &vector_roots, &frozen.roots, model, Level::Machine);
        if !frozen.successors.is_empty() {
            lowered = function.substitute(&lowered, &frozen.successors);
        }
        let multiplies_out = matches!(start, Start::Source(_));
        let mut cleaned = match start {
            Start::Source(Some(baseline)) if baseline.roots == lowered => *baseline,
            _ => self.driver.clean_up(function, lowered, &frozen.roots, self.count),
        };
        if variant.scope != Scope::VectorsOnly {
            self.improve(&mut cleaned, Level::Machine, multiplies_out);
        }
        let spells_fused = self.options.reader != Reader::Driver || variant.fused;
        if spells_fused {
            let budget = Budget { growth: FUSING_GROWTH, ..self.options.effort.budget(Level::Machine) };
            cleaned.saturation.run(self.driver.index, &[Phase::Fused], budget, self.count);
        }
        if spells_fused || variant.jitter.is_some() {
            let solver = variant.jitter.map_or(self.solver(), Solver::Jittered);
            let found = extract(&cleaned.saturation, &cleaned.classes, model, solver, !spells_fused);
            cleaned.extraction = found.unwrap_or(cleaned.extraction);
        }
        let cost = cleaned.estimate(model);
        let (roots, successors) = self.build("lanes", function, slots, cleaned);
        (Frozen { roots, vector_roots, successors }, cost)
    }

    fn vector_stage(
        &mut self,
        function: &mut Function,
        slots: &[Slot],
        roots: &[Value],
        frozen: &Frozen,
    ) -> Vec<Value> {
        if !computes_on_vectors(&function.graph, roots, |op| op.has(Properties::MODE)) {
            return roots.to_vec();
        }
        let lowered = lower(function, roots, &frozen.roots, self.driver.model, Level::Vectors);
        let budget = self.options.effort.budget(Level::Vectors);
        let mut cleaned = self.driver.clean_up_within(function, lowered, &frozen.vector_roots, budget, self.count);
        if self.improve(&mut cleaned, Level::Vectors, false) {
            self.build("vectors", function, slots, cleaned).0
        } else {
            self.observer.iter_mut().for_each(|observer| observer.fruitless(&cleaned.saturation));
            roots.to_vec()
        }
    }

    /// Regroups, saturates and extracts, for as long as that pays. Returns whether it did.
    fn improve(&mut self, cleaned: &mut Cleaned, level: Level, multiplies_out: bool) -> bool {
        let (model, index, budget) = (self.driver.model, self.driver.index, self.options.effort.budget(level));
        let mut settings = Regrouping {
            multiplies_out,
            uniforms_are_cheap: model.features.preamble,
            uniforms_need_moves: !model.features.three_source_uniforms,
            vectors_only: budget.vectors_only,
        };
        let mut improved = false;
        for _ in 0..self.options.effort.regroupings() {
            let applied = self.count.applied;
            cleaned.saturation.regroup(index, &cleaned.extraction.nodes(), &cleaned.classes, settings, self.count);
            settings.multiplies_out = false;
            cleaned.saturation.run(index, &[Phase::Cleanup, Phase::Algebra], budget, self.count);
            if self.count.applied == applied && self.options.chaos.is_none() {
                break;
            }
            let found = extract(&cleaned.saturation, &cleaned.classes, model, self.solver(), true);
            found.iter().for_each(|found| *self.optimality += found.optimality);
            match found.filter(|found| found.beats(&cleaned.extraction) || self.options.chaos.is_some()) {
                Some(found) => (cleaned.extraction, improved) = (found, true),
                None => break,
            }
        }
        improved
    }

    fn solver(&self) -> Solver {
        let by_effort = if self.options.effort == Effort::High { Solver::Exact } else { Solver::Search };
        self.options.chaos.map_or(by_effort, Solver::Random)
    }

    /// Writes the chosen program down: its roots, and the new value of each old one that it still computes.
    fn build(
        &mut self,
        stage: &'static str,
        function: &mut Function,
        slots: &[Slot],
        cleaned: Cleaned,
    ) -> (Vec<Value>, FxHashMap<Value, Value>) {
        let Cleaned { roots: before, mut saturation, extraction, .. } = cleaned;
        let (after, successors) = extraction.build(&saturation, &mut function.graph);
        for (&old, &new) in &successors {
            if let Some(origin) = function.origin(old) {
                function.set_origin(new, origin);
            }
            function.note_successor(old, new, 0);
        }
        if let Some(observer) = &mut self.observer {
            let (saturation, extraction) = (&mut saturation, &extraction);
            observer.stage(StageRecord {
                stage,
                function,
                slots,
                before: &before,
                after: &after,
                saturation,
                extraction,
            });
        }
        (after, successors)
    }
}

/// Whether `roots` need an operation that is `wanted`, with a vector or a matrix as an operand.
pub(super) fn computes_on_vectors(graph: &Graph, roots: &[Value], wanted: fn(Op) -> bool) -> bool {
    let mut nodes = graph.reachable(roots.iter().copied()).into_iter().map(|value| &graph[value]);
    nodes.any(|node| wanted(node.op) && node.args().iter().any(|&arg| !graph.ty(arg).is_scalar()))
}
