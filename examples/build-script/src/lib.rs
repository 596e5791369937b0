//! Holds a shader that `build.rs` optimized.

/// The SPIR-V of the mesh's vertex shader.
pub static MESH: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/mesh.vert.spv"));
