//! From counts of keys to one number, which the optimizer makes smallest.

use smallvec::SmallVec;

use super::{CostKey, Model, Objective, Price};
use crate::ir::Op;

/// Under the objective `speed`, the weight of an instruction's cycles against its issue slot. A GPU runs a slow
/// instruction beside those of other invocations, which hides most of its time.
const CYCLES_SHARE: f64 = 0.125;

/// A pipe with little to do still weighs this much, since it may be the busiest after a rewrite.
const LEAST_PIPE_WEIGHT: f64 = 0.1;

/// A unit that works side by side with the others.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pipe {
    /// Its name in the model file.
    pub name: String,
    /// What it runs, in order.
    pub keys: Vec<CostKey>,
}

/// For each pipe, how much one of its cycles counts. Without any, each counts in full.
#[derive(Clone, Debug, Default)]
pub struct PipeWeights(SmallVec<[f64; 4]>);

/// The sum of some prices.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Work {
    instructions: f64,
    size: f64,
    /// By pipe. The first is for whatever no pipe lists.
    cycles: SmallVec<[f64; 4]>,
}

impl Work {
    /// Adds `count` of a key.
    pub fn add(&mut self, model: &Model, key: CostKey, count: f64) {
        let price = model.price(key);
        self.instructions += count * price.instructions;
        self.size += count * price.size;
        self.add_cycles(model.pipe_of(key), count * price.cycles);
    }

    fn add_cycles(&mut self, pipe: usize, cycles: f64) {
        self.cycles.resize(self.cycles.len().max(pipe + 1), 0.0);
        self.cycles[pipe] += cycles;
    }

    /// The three figures. The cycles are those of the busiest pipe.
    pub fn total(&self) -> Price {
        let cycles = self.cycles.iter().copied().fold(0.0, f64::max);
        Price { instructions: self.instructions, cycles, size: self.size }
    }

    /// The number of the pipe that has the most cycles.
    pub fn busiest_pipe(&self) -> usize {
        let most = self.total().cycles;
        self.cycles.iter().position(|&cycles| cycles == most).unwrap_or(0)
    }

    /// Weights under which a plain sum of cycles favours moving work from the busiest pipe to the others.
    pub fn pipe_weights(&self) -> PipeWeights {
        let busiest = self.total().cycles.max(f64::MIN_POSITIVE);
        PipeWeights(self.cycles.iter().map(|cycles| (cycles / busiest).powi(2).max(LEAST_PIPE_WEIGHT)).collect())
    }
}

impl std::ops::AddAssign<&Work> for Work {
    fn add_assign(&mut self, other: &Self) {
        self.instructions += other.instructions;
        self.size += other.size;
        other.cycles.iter().enumerate().for_each(|(pipe, &cycles)| self.add_cycles(pipe, cycles));
    }
}

impl Model {
    /// Whether the objective is time, and not a count.
    pub fn minimizes_time(&self) -> bool {
        self.objective == Objective::Cycles || (self.objective == Objective::Instructions && self.weighs_speed)
    }

    /// The number of the pipe that runs a key: 0 if none lists it. An operation has one pipe at every bit size.
    pub fn pipe_of(&self, key: CostKey) -> usize {
        let key = if let CostKey::Sized(op, _) = key { CostKey::Op(op) } else { key };
        self.pipes.iter().position(|pipe| pipe.keys.binary_search(&key).is_ok()).map_or(0, |index| index + 1)
    }

    /// Whether the choice of arithmetic can move work from one pipe to another.
    pub(crate) fn balances_pipes(&self) -> bool {
        self.minimizes_time() && self.pipes.iter().flat_map(|pipe| &pipe.keys).any(|key| matches!(key, CostKey::Op(_)))
    }

    /// Three figures as one, under the objective. For speed the unit is an instruction as quick as an addition.
    pub fn cost(&self, figures: Price) -> f64 {
        let addition = self.price(CostKey::Op(Op::Fadd));
        if self.objective == Objective::Instructions && self.weighs_speed && addition.cycles > 0.0 {
            let additions = figures.cycles * addition.instructions / addition.cycles;
            figures.instructions + CYCLES_SHARE * (additions - figures.instructions)
        } else {
            figures.under(self.objective)
        }
    }

    /// What one of a key costs, under the objective.
    pub fn cost_of(&self, key: CostKey) -> f64 {
        self.cost(self.price(key))
    }

    /// A key's price, with its cycles weighed by its pipe.
    pub(crate) fn weighed_price(&self, key: CostKey, weights: &PipeWeights) -> Price {
        let price = self.price(key);
        if weights.0.is_empty() {
            return price;
        }
        Price { cycles: price.cycles * weights.0.get(self.pipe_of(key)).unwrap_or(&LEAST_PIPE_WEIGHT), ..price }
    }

    /// How many times work counts inside this many loops, whose trips are unknown.
    pub fn loop_weight(&self, depth: u32) -> f64 {
        /// Deeper loops weigh no more, so that sums in fixed point cannot overflow.
        const DEEPEST: u32 = 4;
        /// What AMD's compiler assumes for its own estimate.
        const ASSUMED_TRIPS: f64 = 8.0;
        /// Many loops run only a few times, so `speed` pays less for moving work out of one.
        const CAUTIOUS_TRIPS: f64 = 4.0;
        let depth = depth.min(DEEPEST);
        let trips = |each: f64| (0..depth).map(|_| each).product();
        match self.objective {
            Objective::Cycles => trips(ASSUMED_TRIPS),
            Objective::Instructions if self.weighs_speed => trips(CAUTIOUS_TRIPS),
            // A count of instructions only leans, to break ties.
            Objective::Instructions => 1.0 + 0.1 * f64::from(depth),
            Objective::Size => 1.0,
        }
    }
}
