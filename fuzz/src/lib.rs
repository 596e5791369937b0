//! The ties to libFuzzer. The two modules know nothing of it, so `tests/fuzz.rs` can run them too.

mod mutation;
pub mod properties;

/// One mutation in this many is libFuzzer's own, which changes bytes.
const PLAIN_ONE_IN: u32 = 4;

/// Makes a function of [`properties`] the binary's target.
#[macro_export]
macro_rules! target {
    ($property:ident) => {
        libfuzzer_sys::fuzz_target!(|bytes: &[u8]| $crate::properties::$property(bytes));
        libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
            $crate::mutate(data, size, max_size, seed)
        });
    };
}

/// Changes the first `size` bytes of `data`, and returns their new number.
pub fn mutate(data: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    let mutated = if seed.is_multiple_of(PLAIN_ONE_IN) { None } else { mutation::mutate(&data[..size], seed) };
    match mutated.filter(|bytes| bytes.len() <= max_size) {
        Some(bytes) => {
            data[..bytes.len()].copy_from_slice(&bytes);
            bytes.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(data, size, max_size),
    }
}
