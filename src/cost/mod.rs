//! What a shader will cost once a driver has compiled it.
//!
//! The estimate is taken after the clean-up that any driver does: expanding, folding, sharing and fusing. A gain
//! over anything less would be an illusion.

mod lower;
mod settle;
mod skeleton;

use std::rc::Rc;

use egg::Id;

pub use lower::{Level, lower};
pub(crate) use skeleton::count_skeleton;

use crate::extract::{Extraction, Solver, extract};
use crate::ir::{Cfg, Function, Shader, Value};
use crate::rules::RuleSet;
use crate::saturate::{Budget, Phase, RewriteCount, RuleIndex, Saturation, Surroundings};
use crate::target::{CostKey, Model, Objective, Price, Target};

/// Clean-up rules mostly shrink, and few need more than a couple of steps.
const CLEANUP: Budget = Budget { rounds: 5, growth: 3, slack: 200, vectors_only: false };

/// A program's static cost.
#[derive(Clone, Debug, PartialEq)]
pub struct Estimate {
    /// How many it has of each key of [`CostKey::all`].
    pub counts: Vec<f64>,
    /// Machine instructions.
    pub instructions: f64,
    /// Issue cycles, with each instruction run once.
    pub cycles: f64,
    /// Bytes of code.
    pub size: f64,
}

impl Default for Estimate {
    fn default() -> Self {
        Self { counts: CostKey::all().map(|_| 0.0).collect(), instructions: 0.0, cycles: 0.0, size: 0.0 }
    }
}

impl Estimate {
    /// Prices counts.
    pub fn new(counts: Vec<f64>, model: &Model) -> Self {
        let total =
            |objective| counts.iter().zip(&model.prices).map(|(count, price)| count * price.under(objective)).sum();
        Self {
            instructions: total(Objective::Instructions),
            cycles: total(Objective::Cycles),
            size: total(Objective::Size),
            counts,
        }
    }

    /// The figure for one objective.
    pub fn under(&self, objective: Objective) -> f64 {
        Price { instructions: self.instructions, cycles: self.cycles, size: self.size }.under(objective)
    }
}

impl std::ops::AddAssign<&Estimate> for Estimate {
    fn add_assign(&mut self, other: &Self) {
        self.counts.iter_mut().zip(&other.counts).for_each(|(count, more)| *count += more);
        self.instructions += other.instructions;
        self.cycles += other.cycles;
        self.size += other.size;
    }
}

/// The cost of a shader as it stands, with specialization constants at their defaults and short loops unrolled.
pub fn estimate(shader: &Shader, target: &Target) -> Estimate {
    let rules = RuleSet::builtin();
    let mut total = Estimate::default();
    for (number, function) in shader.functions.iter().enumerate() {
        let model = target.model(function.stage);
        let (mut function, control_flow) = settle::settle(function, model);
        total += &control_flow;
        let cfg = Cfg::of(&function);
        let index = RuleIndex::new(&rules, model, |_| true);
        let driver = Driver { model, index: &index, surroundings: Surroundings::of(&function, &cfg), explain: false };
        let (slots, live) = function.live_slots(&function.definitions());
        let roots = function.values(&slots);
        total += &count_skeleton(&function, &cfg, &live, model, number == 0);
        let roots = lower(&mut function, &roots, &[], model, Level::Machine);
        total += &driver.clean_up(&function, roots, &[], &mut RewriteCount::default()).estimate(model);
    }
    total
}

/// A stand-in for the driver of one function.
pub(crate) struct Driver<'a> {
    pub model: &'a Model,
    pub index: &'a RuleIndex<'a>,
    pub surroundings: Rc<Surroundings>,
    pub explain: bool,
}

/// Lowered expressions in an e-graph, and what a driver makes of them.
pub(crate) struct Cleaned {
    pub roots: Vec<Value>,
    pub saturation: Saturation,
    pub classes: Vec<Id>,
    pub extraction: Extraction,
}

impl Cleaned {
    pub fn estimate(&self, model: &Model) -> Estimate {
        Estimate::new(self.extraction.counts.clone(), model)
    }
}

impl Driver<'_> {
    /// Runs the clean-up rules on `roots`. What `given` reaches is computed anyway, and costs nothing.
    pub fn clean_up(
        &self,
        function: &Function,
        roots: Vec<Value>,
        given: &[Value],
        count: &mut RewriteCount,
    ) -> Cleaned {
        self.clean_up_within(function, roots, given, CLEANUP, count)
    }

    /// The same, within a budget.
    pub fn clean_up_within(
        &self,
        function: &Function,
        roots: Vec<Value>,
        given: &[Value],
        budget: Budget,
        count: &mut RewriteCount,
    ) -> Cleaned {
        let mut saturation = Saturation::new(self.surroundings.clone(), self.explain);
        saturation.load_given(&function.graph, given);
        let classes = saturation.load(&function.graph, &roots);
        saturation.run(self.index, &[Phase::Cleanup], budget, count);
        match extract(&saturation, &classes, self.model, Solver::Descent, true) {
            Some(extraction) => Cleaned { roots, saturation, classes, extraction },
            None => {
                assert!(budget.rounds > 0, "without rules, the input itself can be extracted");
                self.clean_up_within(function, roots, given, Budget { rounds: 0, ..budget }, count)
            }
        }
    }
}
