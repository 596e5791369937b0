#![doc = include_str!("../docs/library.md")]
#![warn(missing_docs)]
#![deny(unsafe_code)]
#![cfg_attr(
    not(all(feature = "vulkan", feature = "wgsl-out")),
    allow(dead_code, reason = "the features that are left out use more of each module")
)]
#![cfg_attr(not(feature = "internals"), allow(unused_imports, reason = "the tests name more of each module"))]

mod analysis;
mod back;
#[cfg(feature = "cli")]
mod cli;
mod diagnostic;
mod egraph;
mod front;
mod ir;
mod passes;
mod pipeline;
mod rules;
mod target;
mod tools;

pub use back::spirv::{Unused, WriteOptions};
#[cfg(feature = "cli")]
#[doc(hidden)]
pub use cli::main as run_command;
pub use diagnostic::Diagnostic;
pub use egraph::cost::Estimate;
pub use front::spirv::{Setting, Specialization, SpecializeError, Specialized, is_spirv, words_of};
pub use front::wgsl::WgslOptions;
pub use ir::{Node, Op, Stage};
pub use passes::undef::{Hashes, Policy};
pub use passes::vectorize::Filter;
pub use pipeline::preshader::{
    Advice, Block as UniformBlock, Input as PreshaderInput, Member as PreshaderValue, Output as PreshaderOutput,
    Preshader, PreshaderError, PreshaderOptions, UniformWork,
};
pub use pipeline::program::{
    Emit, Error, Foreign, Format, MAX_INPUT_BYTES, Mismatch, Optimized, Program, ReadOptions, optimize,
};
pub use pipeline::{Effort, FloatMode, Options, Outcome, Pass};
pub use rules::{LoadError, RuleSet};
pub use target::Target;
pub use tools::check::{Rejected, screen};

/// The modules, for this project's own tests, benchmarks and fuzz targets.
#[cfg(feature = "internals")]
pub mod internals {
    macro_rules! open {
        ($($folder:ident)*) => { $(#[doc = stringify!($folder)] pub mod $folder { pub use crate::$folder::*; })* };
    }
    open!(diagnostic ir analysis rules target front back passes egraph pipeline tools);
}
