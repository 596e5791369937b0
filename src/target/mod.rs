//! Cost models: what each operation costs on one GPU generation, and what it does for free.

mod file;
mod load;
mod model;
mod settings;
mod write;

pub use load::Error;
pub use model::{CostKey, Features, Model, Objective, Price, Target};
pub use settings::STAGES;
