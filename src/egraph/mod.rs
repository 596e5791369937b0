//! The pass that decides arithmetic, and the estimate that is built on it.

pub mod cost;
pub mod extract;
pub mod saturate;
