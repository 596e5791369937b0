//! Telling a shader's format by its content.

/// A form of shader that eggshade reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// A SPIR-V module, in either byte order.
    Spirv,
    /// WGSL source.
    Wgsl,
    /// What Mesa's `nir_print_shader` writes.
    Nir,
}

impl Format {
    /// Whether some bytes start as a SPIR-V module does.
    pub fn is_spirv(bytes: &[u8]) -> bool {
        bytes.starts_with(&spirv::MAGIC_NUMBER.to_le_bytes()) || bytes.starts_with(&spirv::MAGIC_NUMBER.to_be_bytes())
    }
}
