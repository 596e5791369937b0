//! The optimizer's stages in order.

mod factor_phis;
mod hints;
mod job;
mod judge;
mod observer;
mod options;
mod placement;
mod run;
mod stages;
mod variant;

pub use observer::{Observer, Part, StageRecord};
pub use options::{Effort, FloatMode, Options, Pass, Reader};
pub use variant::{Scope, Variant};

use crate::cost::Estimate;
use crate::extract::Optimality;
use crate::ir::Shader;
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
    run(shader, options, None)
}

/// The same, showing each e-graph to `observer`.
pub fn observe_shader(shader: &mut Shader, options: &Options, observer: &mut dyn Observer) -> Outcome {
    run(shader, options, Some(observer))
}

fn run(shader: &mut Shader, options: &Options, observer: Option<&mut dyn Observer>) -> Outcome {
    let source = shader.clone();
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
    run.decide(source)
}
