//! Cost models: what each operation costs on one GPU generation, and what it does for free.

mod file;
pub(crate) mod fuse;
mod instruction;
mod keys;
mod lacking;
mod layer;
mod load;
mod lower;
mod model;
mod registers;
mod settings;
mod stand_ins;
mod work;
mod write;

pub use instruction::InlineConstants;
pub use keys::CostKey;
pub use load::Error;
pub use lower::{Level, lower};
pub use model::{Features, Model, Objective, Price, Target};
pub use registers::{Pressure, Registers};
pub use settings::STAGES;
pub use work::{Pipe, PipeWeights, Work};
