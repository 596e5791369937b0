//! Reading WGSL, which naga compiles to SPIR-V.

#[cfg(feature = "wgsl")]
mod explicit_layout;
#[cfg(feature = "wgsl")]
mod overrides;
#[cfg(feature = "wgsl")]
mod read;
#[cfg(feature = "wgsl")]
mod repair;

#[cfg(feature = "wgsl")]
pub(crate) use read::{compile, with_causes, with_room_for};

use super::spirv::SpecializeError;
use crate::diagnostic::Diagnostic;

/// Why WGSL was refused.
pub(crate) enum Error {
    Syntax(Diagnostic),
    Specialize(SpecializeError),
    Other(String),
}

/// How WGSL is read and written. None of it has any effect between two other languages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct WgslOptions {
    /// Leave out the checks of indices and texel coordinates. An access out of bounds is then undefined behaviour.
    pub no_bounds_checks: bool,
    /// Whether to negate the position's Y. `None` does so only where WGSL becomes something else, as Vulkan's Y
    /// points down.
    pub flip_y: Option<bool>,
    /// Write a point size of 1 in each vertex shader, which Vulkan needs for drawing points.
    pub point_size: bool,
    /// The result will be [WGSL](crate::Emit::Wgsl), so leave out what the next WGSL compiler adds in any case: bounds
    /// checks, the point size, loop counters and the zeroing of workgroup memory.
    pub for_wgsl_output: bool,
}

/// What a program keeps for the sake of WGSL.
#[derive(Clone, Debug, Default)]
pub(crate) struct Origin {
    pub options: WgslOptions,
    /// The input, if that was WGSL.
    pub source: Option<String>,
    /// The `override` declarations that were given no value, and so took their defaults.
    pub defaulted: Vec<String>,
    /// Whether any was given a value.
    pub is_specialized: bool,
}

impl Origin {
    /// For an input in another language.
    pub fn new(options: WgslOptions) -> Self {
        Self { options, ..Self::default() }
    }
}

impl WgslOptions {
    pub(crate) fn flips_when_read(&self) -> bool {
        !self.for_wgsl_output && self.flip_y != Some(false)
    }
}

#[cfg(not(feature = "wgsl"))]
pub(crate) fn compile(
    _: &str,
    _: &WgslOptions,
    _: &crate::Specialization,
) -> Result<(crate::Specialized, Origin), Error> {
    Err(Error::Other("eggshade was built without its `wgsl` feature".into()))
}
