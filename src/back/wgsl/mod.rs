//! Writing WGSL, which naga translates from the written SPIR-V.

mod buffers;
pub mod interface;
pub mod legalize;
pub mod translate;
