//! What passes need to know of a function, and that changes nothing in it.

mod loops;
mod memory;
mod ranges;
mod readiness;

pub use loops::{ExitTest, Loop};
pub use memory::{Access, Location, Path, Pointers, escaping_variables, variable_of};
pub use ranges::Ranges;
pub use readiness::Readiness;
