//! Running shaders on seeded values, to see whether two of them do the same.
//!
//! A run is one invocation, with real variables, calls and buffers. It leaves a [`Trace`]: the effects in their
//! order, and what memory holds wherever others can look at it. Two shaders do the same if their traces agree, whatever
//! their control flow and their loads. An instruction that the IR does not understand, such as a texture sample,
//! gives a seeded function of its operands.
//!
//! ```
//! use eggshade::internals::ir::interpret::{Tolerance, compare};
//! use eggshade::{Program, Stage};
//!
//! let [sum, product, doubled] =
//!     ["(fadd a a)", "(fmul a a)", "(fmul a 2.0)"].map(|text| Program::expression(text, Stage::Fragment).unwrap());
//! assert!(compare(sum.shader(), doubled.shader(), Tolerance::Exact).is_ok());
//! assert!(compare(sum.shader(), product.shader(), Tolerance::Close).is_err());
//! ```

mod arithmetic;
mod compare;
mod execute;
mod foreign;
mod layout;
mod machine;
mod memory;
mod samples;
mod session;
mod trace;

pub use compare::{Difference, Fault, SEEDS, Tolerance, compare};
pub use machine::{Executable, Runnable};
pub use memory::Uniforms;
pub use samples::Random;
pub use session::Session;
pub use trace::{Event, Trace};
#[cfg(feature = "internals")]
pub use {compare::compare_runs, session::run};
