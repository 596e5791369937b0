#![doc = include_str!("../docs/library.md")]
#![warn(missing_docs)]
#![deny(unsafe_code)]

pub mod diagnostic;
pub mod facts;
pub mod interpret;
pub mod ir;
pub mod rules;
pub mod target;

pub mod nir;
mod prepare;
pub mod spirv;

pub mod cost;
pub mod extract;
pub mod listing;
pub mod pipeline;
pub mod safety;
pub mod saturate;
pub mod undef;
pub mod vectorize;

pub mod check;
mod program;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
#[cfg(feature = "cli")]
pub mod explore;
#[cfg(feature = "vulkan")]
pub mod measure;
#[cfg(feature = "cli")]
pub mod missed;
#[cfg(feature = "cli")]
pub mod page;
#[cfg(feature = "vulkan")]
pub mod tune;

pub use program::*;
