//! What passes need to know of a function.

pub mod facts;
mod loops;
mod memory;
mod ranges;
mod readiness;
pub mod safety;

pub(crate) use loops::{ExitTest, Loop};
pub(crate) use memory::{Access, Location, Path, Pointers, escaping_variables, variable_of};
pub(crate) use ranges::Ranges;
pub(crate) use readiness::Readiness;
