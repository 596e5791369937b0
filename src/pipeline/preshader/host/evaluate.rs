//! Running a preshader from its description.

use smallvec::{SmallVec, smallvec};

use super::{Block, Description, Number, Preshader, PreshaderError, Step, WORD_BYTES};

/// A preshader of up to this many steps runs without allocating.
const STEPS_ON_THE_STACK: usize = 512;

impl Preshader {
    /// Fills the start of `output`, given the bytes of each of [`Preshader::inputs`] as the GPU gets them.
    pub fn run(&self, inputs: &[&[u8]], output: &mut [u8]) -> Result<(), PreshaderError> {
        self.run_within(u64::MAX, inputs, output)
    }

    /// The same, with all loops cut short once they have made `trips` trips together.
    pub(crate) fn run_within(&self, trips: u64, inputs: &[&[u8]], output: &mut [u8]) -> Result<(), PreshaderError> {
        let description = &self.description;
        if inputs.len() != description.inputs.len() {
            return Err(PreshaderError::InputCount { wanted: description.inputs.len(), given: inputs.len() });
        }
        for (input, bytes) in description.inputs.iter().zip(inputs) {
            require(input.block, input.size, bytes)?;
        }
        require(description.output.block(), description.output.size, output)?;

        let mut results: SmallVec<[u64; STEPS_ON_THE_STACK]> = smallvec![0; description.steps.len()];
        execute(description, inputs, &mut results, trips);
        output[..description.output.size as usize].fill(0);
        for value in &description.values {
            let word = self.number(value.step).narrow(results[value.step as usize]);
            output[value.offset as usize..][..WORD_BYTES as usize].copy_from_slice(&word.to_ne_bytes());
        }
        Ok(())
    }
}

fn require(block: Block, wanted: u32, bytes: &[u8]) -> Result<(), PreshaderError> {
    let given = bytes.len();
    if given < wanted as usize { Err(PreshaderError::TooShort { block, wanted, given }) } else { Ok(()) }
}

fn execute(description: &Description, inputs: &[&[u8]], results: &mut [u64], mut trips: u64) {
    let mut index = 0;
    while let Some(step) = description.steps.get(index) {
        results[index] = match *step {
            Step::Apply(operation, ref args) => operation.apply(args, results),
            Step::Constant(number, word) => number.widen(word),
            Step::Read { number, input, offset, plus } => {
                let bytes = &inputs[input as usize][..description.inputs[input as usize].size as usize];
                let offset = offset.wrapping_add(plus.map_or(0, |plus| results[plus as usize] as u32));
                let word = bytes.get(offset as usize..).and_then(<[u8]>::first_chunk);
                number.widen(word.map_or(0, |&word| u32::from_ne_bytes(word)))
            }
            Step::Variable(value) => results[value as usize],
            Step::Assign { variable, value } => {
                results[variable as usize] = results[value as usize];
                0
            }
            Step::Repeat { start, condition } if results[condition as usize] != 0 && trips > 0 => {
                trips -= 1;
                index = start as usize;
                continue;
            }
            Step::Repeat { .. } => 0,
        };
        index += 1;
    }
}

impl Number {
    /// A block's word, as a step's result.
    pub(super) fn widen(self, word: u32) -> u64 {
        match self {
            Self::Float => f64::from(f32::from_bits(word)).to_bits(),
            Self::Integer => word.into(),
        }
    }

    /// A step's result, as a block's word. This is where a float is rounded.
    fn narrow(self, result: u64) -> u32 {
        match self {
            Self::Float => (f64::from_bits(result) as f32).to_bits(),
            Self::Integer => result as u32,
        }
    }
}
