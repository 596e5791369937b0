//! WGSL as input and as output.
#![cfg(all(feature = "cli", feature = "wgsl"))]

#[path = "../common/mod.rs"]
mod common;
#[path = "../spirv/machine.rs"]
#[allow(dead_code, reason = "other tests use the rest")]
mod machine;
#[cfg(feature = "wgsl-out")]
#[path = "../structured/random.rs"]
#[allow(dead_code, reason = "other tests use the rest")]
mod random;

mod reading;
#[cfg(feature = "wgsl-out")]
mod round_trip;
#[cfg(feature = "wgsl-out")]
mod writing;

use std::collections::BTreeMap;

use machine::{Buffers, Visible};

/// Runs `eggshade opt` on a text or a module, with flags that spaces separate.
fn opt(input: impl AsRef<[u8]>, flags: &str) -> common::Ran {
    common::run(common::binary().args(["opt", "-"]).args(flags.split_whitespace()), input.as_ref())
}

/// The valid module that `eggshade opt` makes.
fn spirv(input: impl AsRef<[u8]>, flags: &str) -> Vec<u32> {
    let words = common::to_words(&opt(input, flags).ok().stdout);
    common::validate(&words);
    words
}

/// Runs a module whose buffers all start with `contents`, and then zeros. Gives the scalars that changed in binding 0.
fn changes(words: &[u32], contents: &[u32]) -> BTreeMap<usize, u32> {
    let buffers = Buffers { memory_of: &|binding| binding, contents: &|_, at| contents.get(at).copied().unwrap_or(0) };
    let written = machine::run(words, &buffers, 100_000).0.written.into_iter();
    written
        .filter(|((place, _), _)| *place == Visible::Binding(0))
        .map(|((_, at), value)| (at, value.unwrap()))
        .collect()
}

fn count(words: &[u32], op: spirv::Op) -> usize {
    machine::instructions(words).filter(|inst| inst.0 == op).count()
}
