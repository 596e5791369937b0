//! Reading a module, lifting it, and writing every function back from the IR.
#![no_main]

use eggshade::ir::verify;
use eggshade::spirv::{Module, Passes, WriteOptions};
use libfuzzer_sys::{fuzz_mutator, fuzz_target};

fuzz_target!(|bytes: &[u8]| {
    let Ok(mut module) = Module::from_bytes(bytes) else { return };
    let Ok(shader) = module.lift(Passes::default()) else { return };
    shader.functions.iter().for_each(|function| verify(function).unwrap());
    let flag = |bit: usize| bytes.len() / size_of::<u32>() >> bit & 1 == 1;
    let options = WriteOptions { strip_debug: flag(0), strip_nonsemantic: flag(1), for_size: flag(2) };
    module.write(&shader, &vec![true; shader.functions.len()], &options);
});

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    eggshade_fuzz::mutate(data, size, max_size, seed)
});
