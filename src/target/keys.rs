//! The things that a model gives a price.

use std::fmt;

use crate::ir::{Op, Properties};

macro_rules! cost_keys {
    ($($(#[$doc:meta])* $key:ident $name:literal,)*) => {
        /// Something that has a price. A program's cost is the sum of count times price over these.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum CostKey {
            /// One machine-wide use of an operation: a lane on a scalar target, up to four on vec4.
            Op(Op),
            /// The same on lanes of 8, 16 or 64 bits, where the model has a price for that size.
            Sized(Op, u8),
            $($(#[$doc])* $key,)*
        }

        impl CostKey {
            /// The keys that are no operation.
            pub const OTHERS: &[CostKey] = &[$(CostKey::$key),*];

            /// The key's place in [`CostKey::all`].
            pub fn index(self) -> usize {
                enum Place { $($key),* }
                match self {
                    Self::Op(op) => op as usize,
                    $(Self::$key => Op::ALL.len() + Place::$key as usize,)*
                    Self::Sized(op, bits) => {
                        let size = Self::SIZES.iter().position(|&size| size == bits).expect("one of `SIZES`");
                        Op::ALL.len() + Self::OTHERS.len() + Self::SIZES.len() * op as usize + size
                    }
                }
            }
        }

        /// The key's name in a model file.
        impl fmt::Display for CostKey {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                match self {
                    Self::Op(op) => op.fmt(f),
                    Self::Sized(op, bits) => write!(f, "{op}@{bits}"),
                    $(Self::$key => f.write_str($name),)*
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
    /// An operation that the scalar unit runs, once for all invocations.
    ScalarOp "scalar_op",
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
    /// One 32-bit word of a local array that is reached through a variable index.
    Scratch "scratch",
    /// One register more than the hardware has.
    Spill "spill",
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
    /// The bit sizes, besides 32, at which an operation can have a price of its own.
    pub const SIZES: [u8; 3] = [8, 16, 64];

    /// How many keys there are.
    pub const COUNT: usize = Op::ALL.len() * (1 + Self::SIZES.len()) + Self::OTHERS.len();

    /// Every key.
    pub fn all() -> impl Iterator<Item = CostKey> {
        let sized = Op::ALL.iter().flat_map(|&op| Self::SIZES.map(|bits| Self::Sized(op, bits)));
        Op::ALL.iter().map(|&op| Self::Op(op)).chain(Self::OTHERS.iter().copied()).chain(sized)
    }

    /// The key of that name.
    pub fn from_name(name: &str) -> Option<CostKey> {
        if let Some((op, bits)) = name.split_once('@') {
            return Some(Self::Sized(Op::from_name(op)?, bits.parse().ok().filter(|bits| Self::SIZES.contains(bits))?));
        }
        Op::from_name(name).map(Self::Op).or_else(|| Self::OTHERS.iter().copied().find(|key| key.to_string() == name))
    }

    /// Whether a model can give it a price. The rest only move lanes, or cost what they expand to.
    pub fn is_priced(self) -> bool {
        match self {
            Self::Op(op) | Self::Sized(op, _) => {
                matches!(op, Op::Fdot | Op::Flrp)
                    || !(op.has(Properties::STRUCTURE) || op.is_compound() || op.as_sum().is_some())
            }
            _ => true,
        }
    }

    /// The keys that have a price in every model.
    pub fn priced() -> impl Iterator<Item = CostKey> {
        Self::all().take_while(|key| !matches!(key, Self::Sized(..))).filter(|key| key.is_priced())
    }

    /// What an operation on lanes of this size costs on top, where it has no price for that size.
    pub(crate) fn surcharge(bits: u8) -> CostKey {
        if bits == 64 { Self::Wide } else { Self::Narrow }
    }
}
