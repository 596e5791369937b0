//! The library's face: a shader in, a cheaper shader out.

mod error;
mod format;

pub use error::{Error, MAX_INPUT_BYTES};
pub use format::Format;
