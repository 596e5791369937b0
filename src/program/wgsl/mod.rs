//! WGSL in and out, through naga.

#[cfg(feature = "wgsl-out")]
mod buffers;
#[cfg(feature = "wgsl")]
mod explicit_layout;
#[cfg(feature = "wgsl-out")]
mod interface;
#[cfg(feature = "wgsl-out")]
mod legalize;
#[cfg(feature = "wgsl")]
mod overrides;
#[cfg(feature = "wgsl")]
mod read;
#[cfg(feature = "wgsl")]
mod repair;
#[cfg(feature = "wgsl-out")]
mod translate;
#[cfg(feature = "wgsl-out")]
mod write;

#[cfg(feature = "wgsl")]
pub(super) use read::compile;
#[cfg(feature = "wgsl-out")]
pub(super) use write::write;

#[cfg(not(feature = "wgsl-out"))]
use super::{Error, Optimized, Options, Program};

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
    /// The result will be [WGSL](super::Emit::Wgsl), so leave out what the next WGSL compiler adds in any case: bounds
    /// checks, the point size, loop counters and the zeroing of workgroup memory.
    pub for_wgsl_output: bool,
}

/// What a program keeps for the sake of WGSL.
#[derive(Clone, Debug, Default)]
#[cfg_attr(not(feature = "wgsl-out"), allow(dead_code, reason = "it is for writing WGSL"))]
pub(super) struct Origin {
    options: WgslOptions,
    /// The input, if that was WGSL.
    source: Option<String>,
    /// The `override` declarations that were given no value, and so took their defaults.
    defaulted: Vec<String>,
    /// Whether any was given a value.
    is_specialized: bool,
}

impl Origin {
    /// For an input in another language.
    pub fn new(options: WgslOptions) -> Self {
        Self { options, ..Self::default() }
    }
}

#[cfg(feature = "wgsl")]
impl WgslOptions {
    fn flips_when_read(&self) -> bool {
        !self.for_wgsl_output && self.flip_y != Some(false)
    }
}

#[cfg(not(feature = "wgsl"))]
pub(super) fn compile(_: &str, _: &super::ReadOptions) -> Result<(crate::Specialized, Origin), Error> {
    Err(Error::Wgsl("eggshade was built without its `wgsl` feature".into()))
}

#[cfg(not(feature = "wgsl-out"))]
pub(super) fn write(_: &Program, _: &Options) -> Result<Optimized, Error> {
    Err(Error::CannotEmit("eggshade was built without its `wgsl-out` feature"))
}
