//! What a shader will cost once a driver has compiled it.
//!
//! The estimate is taken after the clean-up that any driver does: expanding, folding, sharing and fusing. A gain
//! over anything less would be an illusion.

mod anticipate;
mod registers;
mod skeleton;

use std::rc::Rc;

use egg::Id;

use crate::target::{Level, lower};
pub use registers::pressure;
#[cfg(feature = "internals")]
pub use registers::registers;
pub(crate) use registers::{profile, sinkings};
pub(crate) use skeleton::count_skeleton;

use crate::egraph::extract::{Extraction, Solver, extract};
use crate::egraph::saturate::{Budget, Phase, RewriteCount, RuleIndex, Saturation, Surroundings};
use crate::ir::{Cfg, Function, Op, Shader, Stage, Value};
use crate::rules::RuleSet;
use crate::target::{CostKey, Model, Objective, Pressure, Price, Target, Work};

/// Clean-up rules mostly shrink, and few need more than a couple of steps.
const CLEANUP: Budget = Budget { rounds: 5, growth: 3, slack: 200, vectors_only: false };

/// Less than this is no instruction saved.
const LEAST_GAIN: f64 = 0.5;

/// A shader whose registers slow it by no more than this factor has some to spare.
const ROOMY: f64 = 1.02;

/// A result that saves this share of its input's cost may hold any number of registers.
const GAIN_WORTH_REGISTERS: f64 = 0.25;

const WORK_PER_OVERWRITTEN_WORD: f64 = 3.0;

/// A program's static cost.
#[derive(Clone, Debug, PartialEq)]
pub struct Estimate {
    /// How many it has of each key of a cost model.
    pub counts: Vec<f64>,
    /// Machine instructions.
    pub instructions: f64,
    /// Issue cycles, with each instruction run once. Where the model has pipes, those of the busiest.
    pub cycles: f64,
    /// Bytes of code.
    pub size: f64,
    /// The most registers that it holds at once.
    pub registers: f64,
    /// The sums behind the figures above.
    once: Work,
    /// The same, with loops weighted.
    looped: Work,
}

impl Default for Estimate {
    fn default() -> Self {
        let (counts, once, looped) = (vec![0.0; CostKey::COUNT], Work::default(), Work::default());
        Self { counts, instructions: 0.0, cycles: 0.0, size: 0.0, registers: 0.0, once, looped }
    }
}

impl Estimate {
    /// Prices counts that lie in no loop.
    pub fn new(counts: Vec<f64>, model: &Model) -> Self {
        let mut estimate = Self::default();
        let used = CostKey::all().zip(counts).filter(|&(_, count)| count != 0.0);
        used.for_each(|(key, count)| estimate.add(model, key, count, 1.0));
        estimate
    }

    /// Adds `count` of a key, each of which runs `times` times.
    pub fn add(&mut self, model: &Model, key: CostKey, count: f64, times: f64) {
        self.counts[key.index()] += count;
        self.once.add(model, key, count);
        self.looped.add(model, key, count * times);
        self.update_figures();
    }

    fn update_figures(&mut self) {
        Price { instructions: self.instructions, cycles: self.cycles, size: self.size } = self.once.total();
    }

    /// The figure for one objective.
    pub fn under(&self, objective: Objective) -> f64 {
        self.once.total().under(objective)
    }

    /// The cost of its instructions under the model's objective, with loops weighted.
    pub fn work(&self, model: &Model) -> f64 {
        model.cost(self.looped.total())
    }

    /// That, with what its registers cost. Of two programs, the optimizer takes the one for which this is less.
    pub fn cost(&self, model: &Model) -> f64 {
        model.with_registers(self.work(model), self.registers)
    }

    /// Whether this result gains enough over its input that the gain will survive the driver.
    ///
    /// Scheduling and register allocation move a shader's cost by about the model's `margin`, either way. A shader
    /// with registers to spare risks no more than the work that the result adds, so one that only drops work is taken.
    pub fn is_worth_writing(&self, input: &Self, model: &Model) -> bool {
        let more = CostKey::all().zip(self.counts.iter().zip(&input.counts)).filter(|(_, (new, old))| new > old);
        let added: f64 = more.map(|(key, (new, old))| (new - old) * model.cost_of(key)).sum();
        let is_roomy =
            model.registers.slowdown(self.registers) <= ROOMY && model.registers.spills(self.registers) == 0.0;
        let risk = (model.margin * input.cost(model)).min(if is_roomy { added } else { f64::INFINITY });
        input.cost(model) - self.cost(model) >= risk.max(LEAST_GAIN) && self.keeps_to_registers_of(input, model)
    }

    /// Whether this result holds few enough registers, beside its input.
    fn keeps_to_registers_of(&self, input: &Self, model: &Model) -> bool {
        self.registers <= model.registers.allowed_after(input.registers)
            || self.cost(model) <= (1.0 - GAIN_WORTH_REGISTERS) * input.cost(model)
    }
}

/// Adds code that runs before or after this, and so uses the same registers again.
impl std::ops::AddAssign<&Estimate> for Estimate {
    fn add_assign(&mut self, other: &Self) {
        self.counts.iter_mut().zip(&other.counts).for_each(|(count, more)| *count += more);
        self.once += &other.once;
        self.looped += &other.looped;
        self.registers = self.registers.max(other.registers);
        self.update_figures();
    }
}

/// The cost of a shader as it stands, with specialization constants at their defaults and short loops unrolled.
pub fn estimate(shader: &Shader, target: &Target) -> Estimate {
    estimate_with(shader, target, &RuleSet::builtin())
}

/// The same for a driver that knows only the clean-up rules among `rules`.
pub(crate) fn estimate_with(shader: &Shader, target: &Target, rules: &RuleSet) -> Estimate {
    let mut total = Estimate::default();
    let counted = count_some(shader, target, rules, &vec![true; shader.functions.len()]);
    counted.iter().flatten().for_each(|function| total += &function.estimate);
    total
}

/// One function's share of an [`estimate`].
pub struct Counted {
    /// The stage whose model it was counted by.
    pub stage: Stage,
    /// Its cost.
    pub estimate: Estimate,
    /// What its registers are for.
    pub pressure: Pressure,
}

/// The same, function by function.
pub fn count(shader: &Shader, target: &Target) -> Vec<Counted> {
    count_some(shader, target, &RuleSet::builtin(), &vec![true; shader.functions.len()]).into_iter().flatten().collect()
}

/// The same for the functions that are `wanted`.
pub(crate) fn count_some(shader: &Shader, target: &Target, rules: &RuleSet, wanted: &[bool]) -> Vec<Option<Counted>> {
    if !wanted.contains(&true) {
        return wanted.iter().map(|_| None).collect();
    }
    let Shader { functions, globals, .. } = anticipate::anticipate(shader, wanted);
    let count = |(number, mut function): (usize, Function)| {
        let stage = wanted[number].then_some(function.stage)?;
        let (model, cfg) = (target.model(stage), Cfg::of(&function));
        let mut pressure = pressure(&function, &cfg, model);
        let index = RuleIndex::new(rules, model, |_| true);
        let driver = Driver {
            model,
            index: &index,
            surroundings: Surroundings::of(&function, &cfg).without_float_ranges(),
            explain: false,
        };
        let (slots, live) = function.live_slots(&function.definitions());
        let arrays = registers::Arrays::of(&function, &globals, &live);
        pressure.lanes += arrays.in_registers;
        let roots = function.values(&slots);
        let mut estimate = count_skeleton(&function, &cfg, &live, model, number == 0);
        estimate.registers = model.registers.count(pressure);
        estimate.add(model, CostKey::Scratch, arrays.indexed, 1.0);
        // A driver finds the element by a tree of branches, and merges every word after it.
        estimate.add(model, CostKey::Op(Op::Bcsel), WORK_PER_OVERWRITTEN_WORD * arrays.overwritten, 1.0);
        let roots = lower(&mut function, &roots, &[], model, Level::Machine);
        estimate += &driver.clean_up(&function, roots, &[], &mut RewriteCount::default()).estimate(model);
        Some(Counted { stage, estimate, pressure })
    };
    functions.into_iter().enumerate().map(count).collect()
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
        Estimate { looped: self.extraction.work.clone(), ..Estimate::new(self.extraction.counts.clone(), model) }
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
