//! The optimizer's stages in order.

mod arms;
mod flatten;
mod hints;
mod job;
mod observer;
mod options;
mod placement;
mod stages;
mod variant;

pub use observer::{Observer, Part, StageRecord};
pub use options::{Effort, FloatMode, Options, Pass, Reader};
pub use variant::{Scope, Variant};

use crate::cost::{Driver, Estimate, count_skeleton};
use crate::extract::Optimality;
use crate::ir::{Cfg, Shader, verify};
use crate::safety;
use crate::saturate::{RewriteCount, RuleIndex, Surroundings};
use job::Job;
use stages::Stages;

/// What the optimizer did to a shader.
#[derive(Clone, Debug, Default)]
pub struct Outcome {
    /// The input's cost.
    pub before: Estimate,
    /// The result's cost.
    pub after: Estimate,
    /// For each function, whether it gained. One that did not should be written back as it came.
    pub changed: Vec<bool>,
    /// What was left as it came, and why.
    pub warnings: Vec<String>,
    /// How many rewrites were applied.
    pub rewrites: usize,
    /// The rule of the last one.
    pub last_rule: Option<String>,
    /// At high effort, how local search compared with the optimum.
    #[doc(hidden)]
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
    let mut partitions = safety::partition(shader);
    safety::protect(shader, &partitions, options.float == FloatMode::Exact);
    let nan_allowed = !options.no_nan_for.contains(&shader.hash);
    let mut outcome = Outcome::default();
    let mut count = RewriteCount { limit: options.rewrite_limit, ..RewriteCount::default() };
    for (number, ((function, parts), skeleton)) in
        shader.functions.iter_mut().zip(&mut partitions).zip(skeletons).enumerate()
    {
        let (model, cfg) = (options.target.model(function.stage), Cfg::of(function));
        let index = RuleIndex::new(&options.rules, model, options.allows_in(function));
        let driver = Driver {
            model,
            index: &index,
            surroundings: Surroundings::of(function, &cfg).with_large_translations(options.float != FloatMode::Fast),
            explain: observer.is_some(),
        };
        let stages = Stages {
            driver,
            options,
            count: &mut count,
            optimality: &mut outcome.optimality,
            observer: observer.as_deref_mut(),
        };
        if !options.variant.keeps_phis {
            flatten::flatten_small_branches(function, &cfg, &mut parts.rest);
        }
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
    outcome.last_rule = count.last.map(|rule| options.rules.rule(rule).name.clone());
    outcome
}
