//! Running a result in the interpreter as an application would: its preshader first.

use super::host::WORD_BYTES;
use super::{Block, Input, Preshader};
use crate::ir::Shader;
use crate::ir::interpret::{Executable, Uniforms};

/// A seeded count can be in the billions. The interpreter gives up on the input's own loop long before this.
const MAX_TRIPS: u64 = 1 << 17;

/// A shader that finds its preshader's block filled, if it has one.
pub fn executable<'a>(shader: &'a Shader, preshader: Option<&'a Preshader>) -> Executable<'a> {
    Executable::new(shader).with_setup(move |uniforms| preshader.into_iter().for_each(|it| fill(it, uniforms)))
}

fn fill(preshader: &Preshader, uniforms: &mut Uniforms<'_>) {
    let place = |block| if let Block::Uniform { set, binding } = block { Some((set, binding)) } else { None };
    let bytes = |input: &Input| {
        let offsets = (0..input.size).step_by(WORD_BYTES as usize);
        offsets.flat_map(|offset| uniforms.word(place(input.block), offset).to_ne_bytes()).collect()
    };
    let inputs: Vec<Vec<u8>> = preshader.inputs().iter().map(bytes).collect();
    let mut output = vec![0; preshader.output().size as usize];
    let inputs: Vec<&[u8]> = inputs.iter().map(Vec::as_slice).collect();
    preshader.run_within(MAX_TRIPS, &inputs, &mut output).expect("the sizes are its own");
    uniforms.fill(place(preshader.output().block()), &output);
}
