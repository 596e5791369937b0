//! Why a shader was refused.

use super::Foreign;
use crate::diagnostic::Diagnostic;
use crate::front::wgsl;

/// The largest input, in any format.
pub const MAX_INPUT_BYTES: usize = crate::front::spirv::MAX_WORDS * size_of::<u32>();

/// Why a shader was refused.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The input is past [`MAX_INPUT_BYTES`].
    #[error("larger than the limit of {} MiB", MAX_INPUT_BYTES >> 20)]
    TooLarge,
    /// There is nothing in it.
    #[error("the input is empty")]
    Empty,
    /// It is binary, but not SPIR-V.
    #[error("not SPIR-V, and not UTF-8 text either ({0})")]
    NotText(std::str::Utf8Error),
    /// It is text in no known language.
    #[error("not SPIR-V, NIR text, or WGSL with an entry point")]
    UnknownFormat,
    /// It must be compiled to SPIR-V first.
    #[error("{}", .0.advice())]
    Foreign(Foreign),
    /// It is SPIR-V, but damaged or past a limit.
    #[error(transparent)]
    Spirv(#[from] crate::front::spirv::Error),
    /// The values given for its specialization constants do not fit it.
    #[error(transparent)]
    Specialize(#[from] crate::front::spirv::SpecializeError),
    /// It has no constant for a setting.
    #[error("no specialization constant or override has the id or name `{}`", .0.constant)]
    UnusedSetting(crate::Setting),
    /// It cannot have the preshader that was asked for.
    #[error(transparent)]
    Preshader(#[from] crate::PreshaderError),
    /// It is a text with a mistake at a known place.
    #[error(transparent)]
    Syntax(#[from] Diagnostic),
    /// It is WGSL that cannot be compiled.
    #[error("WGSL: {0}")]
    Wgsl(String),
    /// The shader has something that WGSL lacks.
    #[error("cannot be written as WGSL: {0}")]
    NotWgsl(String),
    /// This kind of input cannot be written in the form that was asked for.
    #[error("{0}")]
    CannotEmit(&'static str),
}

impl From<wgsl::Error> for Error {
    fn from(error: wgsl::Error) -> Self {
        match error {
            wgsl::Error::Syntax(diagnostic) => Self::Syntax(diagnostic),
            wgsl::Error::Specialize(error) => Self::Specialize(error),
            wgsl::Error::Other(message) => Self::Wgsl(message),
        }
    }
}
