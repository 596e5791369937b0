//! What the fit learns from: forms of one shader, each counted by eggshade and measured by a driver.

use crate::cost::estimate;
use crate::ir::{Shader, Stage};
use crate::spirv::{self, Module};
use crate::target::{CostKey, Objective, STAGES, Target};

/// One shader.
#[derive(Clone, Debug)]
pub struct Sample {
    /// Its path. The first folder is its origin.
    pub name: String,
    /// The shader as it came, then any others that compute the same.
    pub forms: Vec<Form>,
}

impl Sample {
    /// The project that it comes from.
    pub(super) fn origin(&self) -> &str {
        self.name.split_once('/').map_or("", |(folder, _)| folder)
    }
}

/// One module.
#[derive(Clone, Debug)]
pub struct Form {
    /// How many it has of each key, in each of [`STAGES`].
    pub counts: Vec<(Stage, CostKey, f64)>,
    /// The driver's figure.
    pub measured: f64,
}

impl Form {
    /// Counts a module as `eggshade cost` does.
    pub fn count(words: &[u32], target: &Target, measured: f64) -> Result<Self, spirv::Error> {
        let mut functions = Module::parse(words)?.lift(Default::default())?.functions;
        let mut counts = Vec::new();
        for (stage, _) in STAGES {
            let is_last = stage == Stage::Compute;
            let functions = functions.extract_if(.., |function| is_last || function.stage == stage).collect();
            let estimate = estimate(&Shader { functions, ..Shader::default() }, target);
            let keys = target.model(stage).keys().map(|key| (stage, key, estimate.counts[key.index()]));
            counts.extend(keys.filter(|&(_, _, count)| count != 0.0));
        }
        Ok(Self { counts, measured })
    }

    /// What a model expects the driver's figure to be.
    pub fn predicted(&self, target: &Target, objective: Objective) -> f64 {
        self.counts.iter().map(|&(stage, key, count)| count * target.model(stage).price(key).under(objective)).sum()
    }
}
