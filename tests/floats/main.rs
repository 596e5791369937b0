//! Shaders that lean on rounding, NaN or range compute the same under the default settings.

mod bench;
#[path = "../common/mod.rs"]
mod common;
mod distortion;
mod edges;
mod idioms;
mod modes;
mod poles;
mod reach;

/// A [`bench::Bench`], or an early return if glslang is missing.
macro_rules! glsl {
    ($helpers:expr, $body:expr) => {{
        let Some(bench) = $crate::bench::Bench::new($helpers, $body) else { return };
        bench
    }};
    ($body:expr) => {
        glsl!("", $body)
    };
}
use glsl;
