#![doc = include_str!("../docs/library.md")]
#![warn(missing_docs)]
#![deny(unsafe_code)]

// The API is the re-exports at the end. The modules are public for tests, benchmarks and fuzz targets. They are hidden
// under `doc` alone, so that the compiler still asks for their comments.

mod analysis;
#[cfg_attr(doc, doc(hidden))]
pub mod diagnostic;
#[cfg_attr(doc, doc(hidden))]
pub mod facts;
#[cfg_attr(doc, doc(hidden))]
pub mod interpret;
#[cfg_attr(doc, doc(hidden))]
pub mod ir;
#[cfg_attr(doc, doc(hidden))]
pub mod rules;
#[cfg_attr(doc, doc(hidden))]
pub mod target;

#[cfg_attr(doc, doc(hidden))]
pub mod nir;
#[cfg_attr(doc, doc(hidden))]
pub mod passes;
#[cfg_attr(doc, doc(hidden))]
pub mod spirv;

#[cfg_attr(doc, doc(hidden))]
pub mod cost;
#[cfg_attr(doc, doc(hidden))]
pub mod extract;
#[cfg_attr(doc, doc(hidden))]
pub mod listing;
#[cfg_attr(doc, doc(hidden))]
pub mod pipeline;
#[cfg_attr(doc, doc(hidden))]
pub mod preshader;
#[cfg_attr(doc, doc(hidden))]
pub mod safety;
#[cfg_attr(doc, doc(hidden))]
pub mod saturate;
#[cfg_attr(doc, doc(hidden))]
pub mod undef;
#[cfg_attr(doc, doc(hidden))]
pub mod vectorize;

#[cfg_attr(doc, doc(hidden))]
pub mod check;
mod program;

#[cfg(feature = "cli")]
#[cfg_attr(doc, doc(hidden))]
pub mod discover;
#[cfg(feature = "cli")]
#[cfg_attr(doc, doc(hidden))]
pub mod explore;
#[cfg(feature = "vulkan")]
#[cfg_attr(doc, doc(hidden))]
pub mod measure;
#[cfg(feature = "cli")]
#[cfg_attr(doc, doc(hidden))]
pub mod missed;
#[cfg(feature = "cli")]
#[cfg_attr(doc, doc(hidden))]
pub mod page;
#[cfg(feature = "vulkan")]
#[cfg_attr(doc, doc(hidden))]
pub mod tune;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;

#[doc(inline)]
pub use crate::{
    check::{Rejected, screen},
    cost::Estimate,
    diagnostic::Diagnostic,
    ir::{Node, Op, Stage},
    pipeline::{Effort, FloatMode, Options, Outcome, Pass},
    preshader::{
        Advice, Block as UniformBlock, Input as PreshaderInput, Member as PreshaderValue, Output as PreshaderOutput,
        Preshader, PreshaderError, PreshaderOptions, UniformWork,
    },
    program::{
        Emit, Error, Foreign, Format, MAX_INPUT_BYTES, Mismatch, Optimized, Program, ReadOptions, WgslOptions, optimize,
    },
    rules::{LoadError, RuleSet},
    spirv::{Setting, Specialization, SpecializeError, Specialized, Unused, WriteOptions, is_spirv, words_of},
    target::Target,
    undef::{Hashes, Policy},
    vectorize::Filter,
};
