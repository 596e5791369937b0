//! The optimizer's stages in order.
//!
//! What feeds an `Invariant` output stays as it is. What feeds `Position` is decided first and alone, so that two
//! shaders that share the expression still do afterwards. The rest comes last, and may use the values of both.

mod arms;
mod observer;
mod options;
mod stages;
mod unshare;

pub use observer::{Observer, Part, StageRecord};
pub use options::{Effort, FloatMode, Options, Pass, Reader, Variant};

use crate::cost::{Driver, Estimate, count_skeleton};
use crate::extract::Optimality;
use crate::ir::{Builder, Cfg, Function, Properties, Shader, Slot, Value, verify};
use crate::safety::{self, Partition};
use crate::saturate::{RewriteCount, RuleIndex, Surroundings};
use crate::target::Model;
use crate::undef::{self, Policy};
use crate::vectorize::{Goal, vectorize};
use stages::{Frozen, Stages};

/// A rewrite shifts the driver's scheduling and register allocation, which moves its count by about this share
/// either way. A smaller gain is not worth the risk.
const NOISE: f64 = 0.004;
/// Less than this is no instruction saved.
const LEAST_GAIN: f64 = 0.5;

/// A position is rewritten blind to the other outputs, which may still need a value that it no longer computes.
const LEAST_POSITION_GAIN: f64 = 1.5;

/// What the optimizer did to a shader.
#[derive(Clone, Debug, Default)]
pub struct Outcome {
    /// The input's cost.
    pub before: Estimate,
    /// The result's cost.
    pub after: Estimate,
    /// For each function, whether it gained. One that did not should be written back as it came.
    pub changed: Vec<bool>,
    /// Functions that were left unchanged because their result failed a check.
    pub warnings: Vec<String>,
    /// How many rewrites were applied.
    pub rewrites: usize,
    /// The rule of the last one.
    pub last_rule: Option<String>,
    /// At high effort, how local search compared with the optimum.
    pub optimality: Optimality,
}

/// Optimizes a shader in place.
pub fn optimize_shader(shader: &mut Shader, options: &Options) -> Outcome {
    run(shader, options, None)
}

/// The same, showing each e-graph to `observer`.
pub fn observe_shader(shader: &mut Shader, options: &Options, observer: &mut dyn Observer) -> Outcome {
    run(shader, options, Some(observer))
}

fn run(shader: &mut Shader, options: &Options, mut observer: Option<&mut dyn Observer>) -> Outcome {
    let skeletons: Vec<_> = shader.functions.iter().map(|function| function.blocks.clone()).collect();
    let partitions = safety::partition(shader);
    safety::protect(shader, &partitions, options.float == FloatMode::Exact);
    let nan_allowed = !options.no_nan_for.contains(&shader.hash);
    let mut outcome = Outcome::default();
    let mut count = RewriteCount { limit: options.rewrite_limit, ..RewriteCount::default() };
    for (number, ((function, parts), skeleton)) in
        shader.functions.iter_mut().zip(&partitions).zip(skeletons).enumerate()
    {
        let (model, cfg) = (options.target.model(function.stage), Cfg::of(function));
        let index = RuleIndex::new(&options.rules, model, |rule| options.allows(rule));
        let driver = Driver {
            model,
            index: &index,
            surroundings: Surroundings::of(function, &cfg),
            explain: observer.is_some(),
        };
        let stages = Stages {
            driver,
            options,
            count: &mut count,
            optimality: &mut outcome.optimality,
            observer: observer.as_deref_mut(),
        };
        let fixed = count_skeleton(function, &cfg, &function.live_slots(&function.definitions()).1, model, number == 0);
        let (before, mut after) = Job { stages, function, cfg: &cfg, number, nan_allowed }.optimize(parts, &fixed);
        if let Some(problem) = after.as_ref().and_then(|_| verify(function).err()) {
            outcome.warnings.push(format!(
                "function `{}` is left unchanged, as its result failed a check: {problem}",
                function.name
            ));
            after = None;
        }
        if after.is_none() {
            function.blocks = skeleton;
        }
        outcome.changed.push(after.is_some());
        [&before, &fixed].into_iter().for_each(|cost| outcome.before += cost);
        [after.as_ref().unwrap_or(&before), &fixed].into_iter().for_each(|cost| outcome.after += cost);
    }
    outcome.rewrites = count.applied;
    outcome.last_rule = count.last.map(|rule| options.rules.rules()[rule].name.clone());
    outcome
}

/// The work on one function.
struct Job<'a, 'o> {
    stages: Stages<'a, 'o>,
    function: &'a mut Function,
    cfg: &'a Cfg,
    number: usize,
    nan_allowed: bool,
}

impl Job<'_, '_> {
    /// The cost of the arithmetic before, and after if it changed.
    fn optimize(mut self, parts: &Partition, fixed: &Estimate) -> (Estimate, Option<Estimate>) {
        let (model, options) = (self.stages.driver.model, self.stages.options);
        let had_vectors = self.has_vector_arithmetic();
        let everything = self.roots(&[&parts.invariant[..], &parts.position, &parts.rest].concat());
        let baseline = self.stages.baseline(self.function, &everything, &[]);
        let before = baseline.estimate(model);

        let (position_changed, mut frozen, mut after) = self.decide_position(&parts.position);
        let invariant = self.roots(&parts.invariant);
        if !invariant.is_empty() {
            after += &self.stages.baseline(self.function, &invariant, &frozen.roots).estimate(model);
            [&mut frozen.roots, &mut frozen.vector_roots].into_iter().for_each(|roots| roots.extend(&invariant));
        }

        let (mut rest_kept, undefs_chosen) = (false, self.choose_undefs(&parts.rest));
        if !matches!(options.variant, Variant::PositionOnly | Variant::VectorsOnly) && options.rewrite_limit != Some(0)
        {
            arms::share_common_tails(self.function, self.cfg, &parts.rest);
        }
        let roots = self.roots(&parts.rest);
        if options.variant == Variant::PositionOnly {
            after += &self.stages.baseline(self.function, &roots, &frozen.roots).estimate(model);
        } else {
            let reusable = frozen.roots.is_empty().then_some(baseline);
            let rest = self.stages.optimize(self.function, (&parts.rest, &roots), &frozen, reusable, options.variant);
            after += &rest.cost;
            let noise = if options.variant == Variant::Best {
                NOISE * (before.under(model.objective) + fixed.under(model.objective))
            } else {
                0.0
            };
            rest_kept = position_changed
                || self.is_gain(&before, &after, noise)
                || (undefs_chosen && options.reader != Reader::Driver);
            self.conclude(Part::Rest, &parts.rest, rest_kept.then_some(&rest.frozen.roots));
        }
        let changed = position_changed || rest_kept;
        if changed {
            self.pack(position_changed.then_some(&parts.position), &parts.rest, had_vectors);
            unshare::unshare(self.function, self.cfg, &[&parts.position[..], &parts.rest].concat());
        }
        (before, changed.then_some(after))
    }

    /// Whether the position changed, what it computes from now on, and the cost of that.
    fn decide_position(&mut self, slots: &[Slot]) -> (bool, Frozen, Estimate) {
        if slots.is_empty() {
            return Default::default();
        }
        let original = self.roots(slots);
        let baseline = self.stages.baseline(self.function, &original, &[]);
        let before = baseline.estimate(self.stages.driver.model);
        let undefs_chosen = self.choose_undefs(slots);
        let roots = self.roots(slots);
        let position =
            self.stages.optimize(self.function, (slots, &roots), &Frozen::default(), Some(baseline), Variant::Best);
        let kept = undefs_chosen || self.is_gain(&before, &position.cost, LEAST_POSITION_GAIN);
        self.conclude(Part::Position, slots, kept.then_some(&position.frozen.roots));
        match kept {
            true => (true, position.frozen, position.cost),
            false => (false, Frozen { vector_roots: roots.clone(), roots, ..Frozen::default() }, before),
        }
    }

    fn is_gain(&self, before: &Estimate, after: &Estimate, noise: f64) -> bool {
        let (options, objective) = (self.stages.options, self.stages.driver.model.objective);
        options.reader != Reader::Driver
            || options.chaos.is_some()
            || before.under(objective) - after.under(objective) >= noise.max(LEAST_GAIN)
    }

    fn conclude(&mut self, part: Part, slots: &[Slot], kept: Option<&Vec<Value>>) {
        for (&slot, &root) in slots.iter().zip(kept.into_iter().flatten()) {
            self.function[slot] = root;
        }
        if let Some(observer) = &mut self.stages.observer {
            observer.verdict(self.number, part, kept.is_some());
        }
    }

    fn choose_undefs(&mut self, slots: &[Slot]) -> bool {
        let options = self.stages.options;
        let policy = if options.runs(Pass::Undef) { options.undef.unwrap_or(Policy::Zero) } else { Policy::Keep };
        let model: &Model = self.stages.driver.model;
        let mut price = |function: &mut Function, roots: &[Value]| {
            let observer = self.stages.observer.take();
            let cost = self.stages.optimize(function, (&[], roots), &Frozen::default(), None, Variant::Best).cost;
            self.stages.observer = observer;
            cost.under(model.objective)
        };
        undef::resolve(self.function, slots, policy, self.nan_allowed, &mut price)
    }

    /// Packs lanes where the target runs them together, then wherever that makes the text shorter.
    fn pack(&mut self, position: Option<&Vec<Slot>>, rest: &[Slot], had_vectors: bool) {
        let (model, options) = (self.stages.driver.model, self.stages.options);
        let for_speed = (model.features.vec4 || model.features.packed_16) && options.runs(Pass::Vectorize);
        let for_size = had_vectors && !model.features.vec4 && options.reader != Reader::Listing;
        for goal in [for_speed.then_some(Goal::Speed), for_size.then_some(Goal::Size)].into_iter().flatten() {
            for slots in position.map(Vec::as_slice).into_iter().chain([rest]) {
                vectorize(self.function, model, goal, slots, options.vectorize_filter.as_deref());
            }
        }
    }

    fn has_vector_arithmetic(&self) -> bool {
        let graph = &self.function.graph;
        let mut nodes = (0..graph.len()).map(|index| &graph[index.into()]);
        nodes.any(|node| {
            !node.op.has(Properties::STRUCTURE) && node.args().iter().any(|&arg| !graph.ty(arg).is_scalar())
        })
    }

    fn roots(&self, slots: &[Slot]) -> Vec<Value> {
        slots.iter().map(|&slot| self.function[slot]).collect()
    }
}
