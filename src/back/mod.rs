//! Writing shaders from the IR.

pub mod listing;
pub mod nir;
pub mod spirv;
#[cfg(feature = "wgsl-out")]
pub(crate) mod wgsl;
