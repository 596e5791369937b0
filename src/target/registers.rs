//! What registers cost. The more a shader holds, the fewer invocations the GPU keeps in flight to hide latency with.
//! Past the register file, values spill to memory.

use super::{CostKey, Model};

/// An estimate of the registers can be off by this share, so a step is spread over that range on either side.
const UNCERTAINTY: f64 = 0.3;

/// A result may hold this share more registers than its input, and this many besides.
const SPARE_SHARE: f64 = 0.06;
const SPARE_REGISTERS: f64 = 3.0;

/// What a function needs registers for.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Pressure {
    /// The most 32-bit lanes that one invocation holds at once.
    pub lanes: f64,
    /// The lanes of stage inputs that it reads.
    pub inputs: f64,
    /// The lanes of uniforms that it reads.
    pub uniforms: f64,
}

impl Pressure {
    /// What each of [`Registers::rates`] is multiplied by.
    pub fn terms(self) -> [f64; 4] {
        [1.0, self.lanes, self.inputs, self.uniforms]
    }
}

/// A register file, counted in the unit that the driver reports.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Registers {
    /// The registers that every shader holds, and those for one of each figure of a [`Pressure`].
    pub rates: [f64; 4],
    /// The fewest that a shader is given.
    pub least: f64,
    /// How many there are.
    pub file: f64,
    /// In rising order: past this many registers, a shader takes this many times as long.
    pub steps: Vec<[f64; 2]>,
}

impl Registers {
    /// The names of the [`rates`](Self::rates) in a model file.
    pub const RATE_NAMES: [&str; 4] = ["reserved", "per_lane", "per_input", "per_uniform"];

    /// How many registers a function takes.
    pub fn count(&self, pressure: Pressure) -> f64 {
        self.rates.iter().zip(pressure.terms()).map(|(rate, term)| rate * term).sum::<f64>().max(self.least)
    }

    /// How many times as long a shader takes with this many registers as with few.
    pub fn slowdown(&self, registers: f64) -> f64 {
        let (mut slowdown, mut previous) = (1.0, 1.0);
        for &[limit, factor] in &self.steps {
            let passed = 0.5 + (registers - limit) / (2.0 * UNCERTAINTY * limit.max(1.0));
            slowdown += (factor - previous) * passed.clamp(0.0, 1.0);
            previous = factor;
        }
        slowdown
    }

    /// Whether a shader with this many registers may be close to spilling, for all that an estimate can tell.
    fn are_tight(&self, registers: f64) -> bool {
        registers > (1.0 - UNCERTAINTY) * self.file
    }

    /// The most that a result may hold, if its input held this many. What a driver makes of a shader that spills swings
    /// by tens of percent with any change, so there only a result with clearly fewer is safe.
    pub fn allowed_after(&self, registers: f64) -> f64 {
        match () {
            () if registers > self.file => (1.0 - SPARE_SHARE) * registers,
            () if registers > (1.0 - UNCERTAINTY / 2.0) * self.file => registers,
            () if self.are_tight(registers) => registers + SPARE_REGISTERS,
            () => (1.0 + SPARE_SHARE) * registers + SPARE_REGISTERS,
        }
    }

    /// How many of that many registers do not fit.
    pub fn spills(&self, registers: f64) -> f64 {
        (registers - self.file).max(0.0)
    }
}

impl Model {
    /// What `work` costs in a shader that takes this many registers: with its spills, and where the objective is
    /// time, slowed by the loss of occupancy.
    pub fn with_registers(&self, work: f64, registers: f64) -> f64 {
        let slowdown = if self.minimizes_time() { self.registers.slowdown(registers) } else { 1.0 };
        (work + self.registers.spills(registers) * self.cost_of(CostKey::Spill)) * slowdown
    }
}
