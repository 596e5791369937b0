//! Cost models: what each operation costs on one GPU generation, and what it does for free.

mod model;

pub use model::{CostKey, Features, Model, Objective, Price, Target};
