//! Preshaders: the part of a shader that depends only on uniforms, run once on the CPU.

pub mod host;

pub use host::{Block, Input, Member, Output, Preshader, PreshaderError};
