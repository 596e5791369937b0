//! What passes need to know of a function, and that changes nothing in it.

mod memory;

pub use memory::{Access, Location, Pointers, escaping_variables, variable_of};
