//! A cost model, as the optimizer consults it.

use serde::{Deserialize, Serialize};

use crate::ir::{Op, Scalar, Stage};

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

/// What extraction makes smallest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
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

macro_rules! cost_keys {
    ($($(#[$doc:meta])* $key:ident $name:literal,)*) => {
        /// Something that has a price. A program's cost is the sum of count times price over these.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum CostKey {
            /// One machine-wide use of an operation: a lane on a scalar target, up to four on vec4.
            Op(Op),
            $($(#[$doc])* $key,)*
        }

        impl CostKey {
            const OTHERS: &[CostKey] = &[$(CostKey::$key),*];

            /// The key's name in a model file.
            pub fn name(self) -> &'static str {
                match self {
                    Self::Op(op) => op.name(),
                    $(Self::$key => $name,)*
                }
            }

            /// The key's place in [`CostKey::all`].
            pub fn index(self) -> usize {
                enum Place { $($key),* }
                match self {
                    Self::Op(op) => op as usize,
                    $(Self::$key => Op::ALL.len() + Place::$key as usize,)*
                }
            }
        }
    };
}

cost_keys! {
    /// A copy: a constant or a uniform put in a register, or lanes gathered on vec4.
    Move "mov",
    /// What an operation on 64 bits costs on top.
    Wide "extra_64_bit",
    /// What an operation on 8 or 16 bits costs on top.
    Narrow "extra_narrow",
    /// An integer division or remainder by a constant.
    DivideByConstant "divide_by_constant",
    /// An integer multiplication by a constant of 16 bits or fewer.
    MultiplyByConstant "multiply_by_constant",
    /// One lane of a stage input that is read.
    LoadInput "load_input",
    /// One load of uniforms at a fixed address.
    LoadUniform "load_uniform",
    /// What a shader that loads uniforms costs on top, once.
    AnyUniform "any_uniform",
    /// Any other load.
    Load "load",
    /// One lane of a stage output.
    StoreOutput "store_output",
    /// What a lane of an output costs on top if nothing computes it: a constant, or a value that was loaded.
    ForwardOutput "forward_output",
    /// Any other store.
    Store "store",
    /// An image instruction.
    Texture "texture",
    /// One lane of an image instruction's operands.
    TextureOperand "texture_operand",
    /// What a shader that uses images costs on top, once.
    AnyTexture "any_texture",
    /// One lane of a derivative.
    Derivative "derivative",
    /// One lane of an arc sine, cosine or tangent.
    InverseTrigonometry "inverse_trigonometry",
    /// One lane of other arithmetic that the operation table lacks.
    Arithmetic "other_arithmetic",
    /// Any other instruction.
    Other "other",
    /// One lane of a phi.
    Phi "phi",
    /// A conditional branch, or one case of a switch.
    Branch "branch",
    /// A branch around nothing but arithmetic, which a driver may turn into selects.
    PureBranch "pure_branch",
    /// A loop.
    Loop "loop",
    /// What every shader costs.
    Entry "entry",
}

impl CostKey {
    /// Every key.
    pub fn all() -> impl Iterator<Item = CostKey> {
        Op::ALL.iter().map(|&op| Self::Op(op)).chain(Self::OTHERS.iter().copied())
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
    /// Small integers and a few floats are free on any source.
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
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    /// What extraction makes smallest.
    pub objective: Objective,
    /// What the hardware can do.
    pub features: Features,
    /// Operations that it lacks. Extraction takes a lowered form instead.
    pub lacks: Vec<Op>,
    /// The share of a function's cost that a rewrite must save to be taken. A smaller gain is lost in the driver's
    /// scheduling and register allocation.
    pub margin: f64,
    /// A price for each of [`CostKey::all`].
    pub prices: Vec<Price>,
}

impl Model {
    /// The price of one key.
    pub fn price(&self, key: CostKey) -> Price {
        self.prices[key.index()]
    }

    /// Whether the hardware has an operation.
    pub fn has(&self, op: Op) -> bool {
        !self.lacks.contains(&op)
    }

    /// Whether a compound operation is one instruction here.
    pub(crate) fn is_instruction(&self, op: Op) -> bool {
        self.has(op) && (op == Op::Flrp || (op == Op::Fdot && self.features.vec4))
    }

    /// Whether an operation is free on the source of another.
    pub(crate) fn is_modifier(&self, op: Op) -> bool {
        match op {
            Op::Fneg | Op::Fabs => self.features.source_modifiers,
            Op::Ineg | Op::Inot => self.features.integer_modifiers,
            _ => false,
        }
    }

    /// Whether a constant fits any operand of any instruction, as a few do on AMD.
    pub(crate) fn is_inline(&self, constant: Scalar) -> bool {
        self.features.inline_constants
            && if constant.ty.is_float() {
                [0.0, 0.5, 1.0, 2.0, 4.0].contains(&constant.float().abs())
            } else {
                (-16..=64).contains(&constant.signed())
            }
    }

    /// Whether an operation's instruction can saturate its result, where [`Features::saturate`] holds.
    pub fn takes_saturate(op: Op) -> bool {
        use Op::*;
        matches!(op, Fadd | Fmul | Fmulz | Ffma | Ffmaz | Flrp | Fdot | Fmin | Fmax | Fdiv | Ffloor | Fceil | Ftrunc)
            || matches!(op, FroundEven | Frcp | Frsq | Fsqrt | Fexp2 | Flog2 | Fpow | Fsin | Fcos)
    }
}
