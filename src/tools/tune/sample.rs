//! What the fit learns from: forms of one shader, each counted by eggshade and measured by a driver.

use crate::egraph::cost::{Counted, count};
use crate::front::spirv::{self, Module};
use crate::ir::Stage;
use crate::target::{CostKey, Objective, Pressure, STAGES, Target, Work};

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

    /// The same shader, to fit cycles to. A driver guesses a loop's trips, so one with a loop tells nothing.
    pub fn in_cycles(&self) -> Option<Self> {
        let in_cycles = |form: &Form| {
            let cost = form.measured.cycles.filter(|_| form.counts.iter().all(|&(_, key, _)| key != CostKey::Loop))?;
            Some(Form { measured: Measured { cost, ..form.measured }, ..form.clone() })
        };
        Some(Self { name: self.name.clone(), forms: self.forms.iter().map(in_cycles).collect::<Option<_>>()? })
    }
}

/// What a driver says of one module.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Measured {
    /// The figure whose prices are fitted.
    pub cost: f64,
    /// Its estimate of the time, if it gives one.
    pub cycles: Option<f64>,
    /// Its count of registers, if it gives one.
    pub registers: Option<f64>,
}

/// One module.
#[derive(Clone, Debug, Default)]
pub struct Form {
    /// How many it has of each key, in each of [`STAGES`].
    pub counts: Vec<(Stage, CostKey, f64)>,
    /// The stage and the pressure of the function that holds the most lanes.
    pub pressure: Option<(Stage, Pressure)>,
    /// The driver's figures.
    pub measured: Measured,
}

impl Form {
    /// Counts a module as `eggshade cost` does.
    pub fn count(words: &[u32], target: &Target, measured: Measured) -> Result<Self, spirv::Error> {
        let mut form = Self { measured, ..Self::default() };
        for Counted { stage, estimate, pressure } in count(&Module::parse(words)?.lift(Default::default())?, target) {
            let stage = if stage == Stage::Other { Stage::Compute } else { stage };
            let keys = target.model(stage).keys().map(|key| (stage, key, estimate.counts[key.index()]));
            form.counts.extend(keys.filter(|&(_, _, count)| count != 0.0));
            if form.pressure.is_none_or(|(_, most)| pressure.lanes > most.lanes) {
                form.pressure = Some((stage, pressure));
            }
        }
        Ok(form)
    }

    /// What a model expects the driver's figure to be.
    pub fn predicted(&self, target: &Target, objective: Objective) -> f64 {
        STAGES.iter().map(|&(stage, _)| self.work(target, stage).total().under(objective)).sum()
    }

    /// The counts that add up to the figure: for cycles, only those of the pipe that `target` takes to be the busiest.
    pub(super) fn deciding(&self, target: &Target, objective: Objective) -> Vec<(Stage, CostKey, f64)> {
        let mut counts = self.counts.clone();
        for (stage, _) in STAGES.into_iter().filter(|_| objective == Objective::Cycles) {
            let busiest = self.work(target, stage).busiest_pipe();
            counts.retain(|&(own, key, _)| own != stage || target.model(stage).pipe_of(key) == busiest);
        }
        counts
    }

    fn work(&self, target: &Target, stage: Stage) -> Work {
        let mut work = Work::default();
        let own = self.counts.iter().filter(|count| count.0 == stage);
        own.for_each(|&(_, key, count)| work.add(target.model(stage), key, count));
        work
    }
}
