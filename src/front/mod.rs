//! Reading shaders into the IR.

pub mod nir;
pub mod spirv;
pub mod wgsl;
