//! Why a shader was refused.

/// The largest input: well above the few megabytes of the largest real modules with debug information.
pub const MAX_INPUT_BYTES: usize = 64 << 20;

/// Why a shader was refused.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The input is past [`MAX_INPUT_BYTES`].
    #[error("larger than the limit of {} MiB", MAX_INPUT_BYTES >> 20)]
    TooLarge,
}
