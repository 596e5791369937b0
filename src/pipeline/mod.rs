//! The optimizer's stages in order.

mod factor_phis;
mod hints;
mod job;
mod judge;
mod observer;
mod options;
mod placement;
pub mod preshader;
pub mod program;
mod run;
mod stages;
mod variant;
mod verdict;

pub use observer::{Observer, Part, StageRecord};
pub use options::{Effort, FloatMode, Options, Pass, Reader};
pub use variant::{Scope, Variant};

use crate::egraph::cost::Estimate;
use crate::egraph::extract::Optimality;
use crate::ir::Shader;
use job::Gain;
use run::Run;

/// How often the passes and the e-graph take turns. A second turn is rare, and a third hardly ever gains.
const MAX_ROUNDS: usize = 3;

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
    /// The passes that changed the shader's shape, each with how often it did.
    pub passes: Vec<(&'static str, usize)>,
    /// The rule or the pass of the last rewrite.
    pub last_rule: Option<String>,
    /// At high effort, how local search compared with the optimum.
    #[doc(hidden)]
    pub optimality: Optimality,
}

impl Outcome {
    /// Counts one more change by a pass, which then comes last.
    fn note(&mut self, pass: Pass) {
        let earlier: usize = self.passes.extract_if(.., |(name, _)| *name == pass.name()).map(|(_, times)| times).sum();
        self.passes.push((pass.name(), earlier + 1));
    }
}

/// Optimizes a shader in place.
pub fn optimize_shader(shader: &mut Shader, options: &Options) -> Outcome {
    verdict::keep_the_best(shader, options).0
}

/// The same, showing each e-graph to `observer`.
pub fn observe_shader(shader: &mut Shader, options: &Options, observer: &mut dyn Observer) -> Outcome {
    let mut replayed = shader.clone();
    let (outcome, variant) = verdict::keep_the_best(shader, options);
    let mut observer = observer::WithHindsight { observer, changed: &outcome.changed };
    rewrite(&mut replayed, &Options { variant, ..options.clone() }, Some(&mut observer));
    outcome
}

/// Rewrites a shader in place, whether or not that gains.
#[cfg(feature = "cli")]
pub(crate) fn rewrite_shader(shader: &mut Shader, options: &Options, observer: Option<&mut dyn Observer>) {
    rewrite(shader, options, observer);
}

/// The pipeline. Gives what each function has gained.
fn rewrite(shader: &mut Shader, options: &Options, observer: Option<&mut dyn Observer>) -> (Vec<Gain>, Outcome) {
    let mut run = Run::new(shader, options, observer);
    run.simplify_memory();
    run.simplify_control_flow();
    for _ in 0..MAX_ROUNDS {
        run.protect();
        run.merge_branches();
        run.rewrite_arithmetic();
        if !run.feed_back() {
            break;
        }
    }
    run.finish()
}
