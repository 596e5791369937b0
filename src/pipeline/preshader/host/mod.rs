//! A preshader as the host sees it: one description, from which come its JSON, its C and Rust source, and its results.

mod check;
mod evaluate;
mod operation;
mod source;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use operation::{Number, Operation};

/// The version of the JSON form.
const VERSION: u32 = 1;

/// The size of every number in a block.
pub const WORD_BYTES: u32 = 4;

/// The largest output. Most desktop devices take uniform blocks up to this size.
pub const MAX_OUTPUT_BYTES: u32 = 1 << 16;

/// Arithmetic on a shader's uniforms, whose results the shader reads from one more uniform block.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Preshader {
    description: Description,
    /// The kind of each step's result, if it has one.
    numbers: Vec<Option<Number>>,
}

/// All that a [`Preshader`] is, not yet checked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Description {
    /// The name in generated source.
    pub function: String,
    /// The blocks that it reads, in the order of the function's parameters.
    pub inputs: Vec<Input>,
    /// The block that it fills.
    pub output: Output,
    /// What goes in that block. All other bytes are zero.
    pub values: Vec<Member>,
    /// The program. Each step's result is known by the step's index.
    pub steps: Vec<Step>,
}

/// A uniform block, or the push constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "BlockKeys", into = "BlockKeys")]
pub enum Block {
    /// The uniform buffer of a descriptor.
    Uniform {
        /// Its descriptor set.
        set: u32,
        /// Its binding in that set.
        binding: u32,
    },
    /// The push constants, from offset 0.
    PushConstants,
}

/// How JSON spells a [`Block`].
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum BlockKeys {
    Uniform { set: u32, binding: u32 },
    PushConstants { push_constants: bool },
}

/// A block that a preshader reads.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Input {
    /// Which one.
    #[serde(flatten)]
    pub block: Block,
    /// How many bytes, from its start, the preshader may read.
    pub size: u32,
    /// Its name in the shader, which may be empty.
    pub name: String,
}

/// The uniform block that a preshader fills.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Output {
    /// Its descriptor set.
    pub set: u32,
    /// Its binding in that set.
    pub binding: u32,
    /// Its size in bytes.
    pub size: u32,
}

/// One 32-bit number of the output.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Member {
    /// Where it lies, in bytes.
    pub offset: u32,
    /// What it is, in the shader's names.
    pub meaning: String,
    /// The line of the shader's source that computed it, if the module says so.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    /// The step whose result it is.
    #[doc(hidden)]
    pub step: u32,
}

/// One step of the program. Its operands are earlier steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    /// A constant, by its 32 bits.
    Constant(Number, u32),
    /// A number from an input.
    Read {
        /// How its bits are read.
        number: Number,
        /// An index into the inputs.
        input: u32,
        /// Where it lies, in bytes.
        offset: u32,
        /// A step whose result is added to the offset. A number that then lies outside the input reads as zero.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        plus: Option<u32>,
    },
    /// An operation. It ignores the operands that it has no use for.
    Apply(Operation, [u32; 3]),
    /// A copy of a result, which an [`Assign`](Step::Assign) may change.
    Variable(u32),
    /// Changes a variable.
    Assign {
        /// A [`Variable`](Step::Variable) step.
        variable: u32,
        /// Its new value.
        value: u32,
    },
    /// The end of a loop: goes back, unless the condition is zero.
    Repeat {
        /// The loop's first step.
        start: u32,
        /// An integer.
        condition: u32,
    },
}

/// Why a preshader cannot be made, loaded or run.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PreshaderError {
    /// The text is no place for a block.
    #[error("`{0}` is not of the form SET:BINDING, such as 0:7")]
    Place(String),
    /// The shader has a resource of its own there.
    #[error("set {set}, binding {binding} is taken by `{name}`; give the preshader a binding that is free")]
    Taken {
        /// The descriptor set.
        set: u32,
        /// The binding.
        binding: u32,
        /// The resource's name.
        name: String,
    },
    /// Each entry point's position fits the block, but not all of them together.
    #[error("the module's positions need a preshader's block of {needed} bytes, and the limit is {limit}")]
    PositionsTooLarge {
        /// Their size.
        needed: u32,
        /// The limit.
        limit: u32,
    },
    /// The text is not the description of a preshader.
    #[error("not the description of a preshader: {0}")]
    Malformed(String),
    /// The description comes from another version of eggshade.
    #[error("the preshader's description has version {0}, and this eggshade reads version {VERSION}")]
    Version(u32),
    /// It was given too many or too few inputs.
    #[error("the preshader reads {wanted} blocks, and was given {given}")]
    InputCount {
        /// How many it reads.
        wanted: usize,
        /// How many it got.
        given: usize,
    },
    /// An input or the output is too short.
    #[error("the preshader needs {wanted} bytes for {block}, and was given {given}")]
    TooShort {
        /// Which.
        block: Block,
        /// Its size.
        wanted: u32,
        /// How many bytes it got.
        given: usize,
    },
}

impl Preshader {
    /// Checks a description.
    #[doc(hidden)]
    pub fn new(description: Description) -> Result<Self, PreshaderError> {
        let mut numbers = Vec::with_capacity(description.steps.len());
        description.steps.iter().for_each(|step| numbers.push(step.result(&numbers)));
        check::check(&description, &numbers).map_err(PreshaderError::Malformed)?;
        Ok(Self { description, numbers })
    }

    /// Loads what [`Preshader::to_json`] wrote.
    pub fn from_json(text: &str) -> Result<Self, PreshaderError> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let malformed = |error: serde_json::Error| PreshaderError::Malformed(error.to_string());
        match serde_json::from_str(text).map_err(malformed)? {
            Versioned { version: VERSION } => Self::new(serde_json::from_str(text).map_err(malformed)?),
            Versioned { version } => Err(PreshaderError::Version(version)),
        }
    }

    /// The description, with a line for each input, value and step.
    pub fn to_json(&self) -> String {
        fn json(value: &impl Serialize) -> String {
            serde_json::to_string(value).expect("a description is plain data")
        }
        fn list(items: &[impl Serialize]) -> String {
            let lines: Vec<String> = items.iter().map(|item| format!("\n    {}", json(item))).collect();
            format!("[{}\n  ]", lines.join(","))
        }
        let Description { function, inputs, output, values, steps } = &self.description;
        let keys = [
            ("version", json(&VERSION)),
            ("function", json(function)),
            ("inputs", list(inputs)),
            ("output", json(output)),
            ("values", list(values)),
            ("steps", list(steps)),
        ];
        format!("{{\n{}\n}}\n", keys.map(|(key, value)| format!("  \"{key}\": {value}")).join(",\n"))
    }

    /// The same preshader, with its function named after a shader: `sky.frag` gives `sky_frag_preshader`.
    #[must_use]
    pub fn named(mut self, shader: &str) -> Self {
        let words = shader.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        let name = words.chain(["preshader"]).collect::<Vec<_>>().join("_");
        self.description.function = if check::is_identifier(&name) { name } else { format!("shader_{name}") };
        self
    }

    /// The name of its function in generated source.
    pub fn function(&self) -> &str {
        &self.description.function
    }

    /// The blocks that it reads, in the order in which it takes them.
    pub fn inputs(&self) -> &[Input] {
        &self.description.inputs
    }

    /// The block that it fills.
    pub fn output(&self) -> Output {
        self.description.output
    }

    /// What that block holds.
    pub fn values(&self) -> &[Member] {
        &self.description.values
    }

    /// The kind of the result of a step that has one.
    fn number(&self, step: u32) -> Number {
        self.numbers[step as usize].expect("operands and values are checked")
    }
}

impl Output {
    /// Its place.
    pub fn block(self) -> Block {
        Block::Uniform { set: self.set, binding: self.binding }
    }
}

impl Step {
    /// The steps whose results it reads, to replace.
    pub fn operands_mut(&mut self) -> &mut [u32] {
        match self {
            Self::Constant(..) => &mut [],
            Self::Read { plus, .. } => plus.as_mut_slice(),
            Self::Apply(operation, args) => &mut args[..operation.operands().len()],
            Self::Variable(value) | Self::Assign { value, .. } | Self::Repeat { condition: value, .. } => {
                std::slice::from_mut(value)
            }
        }
    }

    /// The kind of its result, given those of the steps before it.
    fn result(self, earlier: &[Option<Number>]) -> Option<Number> {
        match self {
            Self::Constant(number, _) | Self::Read { number, .. } => Some(number),
            Self::Apply(operation, _) => Some(operation.result()),
            Self::Variable(value) => *earlier.get(value as usize)?,
            Self::Assign { .. } | Self::Repeat { .. } => None,
        }
    }
}

impl fmt::Display for Block {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Uniform { set, binding } => write!(f, "set {set}, binding {binding}"),
            Self::PushConstants => write!(f, "the push constants"),
        }
    }
}

impl From<BlockKeys> for Block {
    fn from(keys: BlockKeys) -> Self {
        match keys {
            BlockKeys::Uniform { set, binding } => Self::Uniform { set, binding },
            BlockKeys::PushConstants { .. } => Self::PushConstants,
        }
    }
}

impl From<Block> for BlockKeys {
    fn from(block: Block) -> Self {
        match block {
            Block::Uniform { set, binding } => Self::Uniform { set, binding },
            Block::PushConstants => Self::PushConstants { push_constants: true },
        }
    }
}
