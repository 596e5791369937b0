//! A cost model, as the optimizer consults it.

use serde::{Deserialize, Serialize};

use super::{CostKey, InlineConstants, Pipe, Registers};
use crate::ir::{Op, Stage};

/// One GPU generation: a model for each stage.
#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    /// The built-in name, or the file's stem.
    pub name: String,
    /// One line about the hardware.
    pub description: String,
    /// For vertex shaders.
    pub vertex: Model,
    /// For fragment shaders.
    pub fragment: Model,
    /// For compute shaders, and all other stages.
    pub compute: Model,
}

impl Target {
    /// The model for one stage.
    pub fn model(&self, stage: Stage) -> &Model {
        match stage {
            Stage::Vertex => &self.vertex,
            Stage::Fragment => &self.fragment,
            Stage::Compute | Stage::Other => &self.compute,
        }
    }
}

/// A figure that drivers report, and that a model has a table of prices for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Objective {
    /// The driver's final instruction count.
    #[default]
    Instructions,
    /// Issue cycles.
    Cycles,
    /// Bytes of code.
    Size,
}

/// What one of something costs, under each objective.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Price {
    /// Machine instructions.
    pub instructions: f64,
    /// Issue cycles.
    pub cycles: f64,
    /// Bytes of code.
    pub size: f64,
}

impl Price {
    /// The figure for one objective.
    pub fn under(self, objective: Objective) -> f64 {
        match objective {
            Objective::Instructions => self.instructions,
            Objective::Cycles => self.cycles,
            Objective::Size => self.size,
        }
    }
}

/// What the hardware and its driver can do. All are yes or no.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Features {
    /// An operation costs the same for one lane or four, and a dot product writes any lanes at once.
    pub vec4: bool,
    /// Two 16-bit lanes go in one instruction.
    pub packed_16: bool,
    /// Negate and abs are free on the sources of float arithmetic.
    pub source_modifiers: bool,
    /// Negation is free on the sources of integer arithmetic, and `inot` on those of logic.
    pub integer_modifiers: bool,
    /// `fsat` is free on the result of float arithmetic.
    pub saturate: bool,
    /// Scaling a float result by 2, 4 or 0.5 is free.
    pub output_scale: bool,
    /// A three-source operation takes a constant without a move.
    pub three_source_immediates: bool,
    /// A three-source operation takes a uniform vector without a move.
    pub three_source_uniforms: bool,
    /// The constants of [`Model::inline`] are free on any source.
    pub inline_constants: bool,
    /// A byte or word extract is free on the source of a conversion.
    pub extract_sources: bool,
    /// Two integer additions, or a shift or mask and an addition or `ior`, make one instruction.
    pub three_source_integers: bool,
    /// Two of `fmin` and `fmax` make one instruction.
    pub three_source_min_max: bool,
    /// Arithmetic on uniforms runs once a draw, and is not counted.
    pub preamble: bool,
}

/// The costs of one stage.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Model {
    /// The figure that the optimizer makes smallest.
    pub objective: Objective,
    /// Whether instructions count by the time that they take: over a loop's trips, a slow one for more, and all of them
    /// for more where registers limit occupancy. A file says so with `objective = "speed"`.
    pub weighs_speed: bool,
    /// What the hardware can do.
    pub features: Features,
    /// Whether a preshader can compute what depends on uniforms alone. No file sets this.
    pub preshader: bool,
    /// Operations that it lacks. Extraction takes a lowered form instead.
    pub lacks: Vec<Op>,
    /// Operations that take one instruction a lane, even on vec4.
    pub one_lane: Vec<Op>,
    /// Operations that a scalar unit runs when their operands are uniform.
    pub scalar_unit: Vec<Op>,
    /// The constants that are free where [`Features::inline_constants`] holds.
    pub inline: InlineConstants,
    /// The share of its price that a `RelaxedPrecision` operation costs.
    pub relaxed_share: f64,
    /// The units that work side by side.
    pub pipes: Vec<Pipe>,
    /// The register file.
    pub registers: Registers,
    /// The share of a function's cost that a rewrite must save to be taken.
    pub margin: f64,
    /// A price for each of [`CostKey::all`].
    pub prices: Vec<Price>,
    /// The [`CostKey::Sized`] keys that have a price of their own, in order.
    pub sized: Vec<CostKey>,
}

impl Model {
    /// The price of one key.
    pub fn price(&self, key: CostKey) -> Price {
        self.prices[key.index()]
    }

    /// Every key that has a price here.
    pub fn keys(&self) -> impl Iterator<Item = CostKey> {
        CostKey::priced().chain(self.sized.iter().copied())
    }

    /// Gives an operation a price of its own at one bit size: at first, what it cost before.
    pub fn price_size(&mut self, op: Op, bits: u8) {
        let key = CostKey::Sized(op, bits);
        if let Err(place) = self.sized.binary_search(&key) {
            self.sized.insert(place, key);
            let [plain, extra] = [CostKey::Op(op), CostKey::surcharge(bits)].map(|key| self.price(key));
            for objective in Objective::ALL {
                *self.prices[key.index()].under_mut(objective) = plain.under(objective) + extra.under(objective);
            }
        }
    }

    /// Whether the hardware has an operation.
    pub fn has(&self, op: Op) -> bool {
        !self.lacks.contains(&op)
    }

    /// Whether a compound operation is one instruction here.
    pub(crate) fn is_instruction(&self, op: Op) -> bool {
        self.has(op) && (op == Op::Flrp || (op == Op::Fdot && self.features.vec4))
    }

    /// Whether an operation on uniform operands leaves the vector unit and its registers alone.
    pub(crate) fn runs_on_scalar_unit(&self, op: Op) -> bool {
        self.scalar_unit.contains(&op)
    }
}
