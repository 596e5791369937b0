//! Holds a shader that `build.rs` optimized, and writes it to standard output.

use std::io::Write;

static MESH: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/mesh.vert.spv"));

fn main() -> std::io::Result<()> {
    std::io::stdout().write_all(MESH)
}
