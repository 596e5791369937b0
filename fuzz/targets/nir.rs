//! Reading NIR text. What is accepted is well formed, and prints as text that reads again.
#![no_main]

use eggshade::ir::verify;
use eggshade::nir;
use libfuzzer_sys::{fuzz_mutator, fuzz_target};

fuzz_target!(|text: &str| match nir::parse(text) {
    Ok(program) => {
        program.shader.functions.iter().for_each(|function| verify(function).unwrap());
        let printed = program.print(&program.shader);
        if let Err(error) = nir::parse(&printed) {
            panic!("{error}\n{printed}");
        }
    }
    Err(error) => _ = error.to_string(),
});

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    eggshade_fuzz::mutate(data, size, max_size, seed)
});
