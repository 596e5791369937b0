//! What the commands do besides optimizing.

pub mod check;
#[cfg(feature = "cli")]
pub mod discover;
#[cfg(feature = "cli")]
pub mod explore;
#[cfg(feature = "vulkan")]
pub mod measure;
#[cfg(feature = "cli")]
pub mod missed;
#[cfg(feature = "cli")]
pub mod page;
#[cfg(feature = "vulkan")]
pub mod tune;
