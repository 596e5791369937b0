//! Compiling shaders on a Vulkan device, and reading the driver's statistics through
//! `VK_KHR_pipeline_executable_properties`, or running them and reading its timestamps.
//!
//! A [`Pool`] hands each module to a worker process, so that a driver's crash or hang costs one shader and no more.
//! The worker reads the module's interface, builds a pipeline around each entry point alone, and answers with a
//! [`Measurement`] or a [`Timing`] for each.

#[allow(unsafe_code)]
mod arena;
mod cache;
#[allow(unsafe_code)]
mod compile;
mod declarations;
#[allow(unsafe_code)]
mod device;
mod feeder;
mod interface;
#[allow(unsafe_code)]
mod pipeline;
mod pool;
mod run;
pub(crate) mod sketch;
mod statistics;
mod timing;
mod types;
mod worker;

pub use cache::Cache;
pub use device::{Device, DeviceInfo, Vulkan};
pub use feeder::smallest_shader;
pub use pool::Pool;
use serde::{Deserialize, Serialize};
pub use statistics::{Measurement, Statistic};
pub use timing::{Agreement, Estimated, Timing, Workload};
pub use worker::serve;

/// What a device is opened for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// To compile shaders, and say what became of them.
    Statistics,
    /// To run them.
    Running,
}

/// What a worker was doing when it failed.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct Step {
    /// Which of the modules that are timed together it was about.
    pub module: usize,
    /// Such as "running `main`".
    pub activity: String,
}

/// Why there are no figures.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Deserialize, Serialize)]
pub enum Error {
    /// There is no loader, or no driver behind it.
    #[error("this needs Vulkan, which cannot be started here: {0}")]
    NoVulkan(String),
    /// No device fits.
    #[error("{0}")]
    NoDevice(String),
    /// The module is damaged, or has nothing that can be measured.
    #[error("{0}")]
    Module(String),
    /// A Vulkan call failed.
    #[error("the driver refused it: {0}")]
    Refused(String),
    /// The worker process died.
    #[error("the driver crashed: {0}")]
    Crashed(String),
    /// The worker process did not answer in time.
    #[error("the driver did not finish in {0:?}")]
    Hung(std::time::Duration),
    /// One of the others, met while timing.
    #[error("stopped while {}: {}", .0.activity, .1)]
    During(Step, Box<Error>),
}

impl From<ash::vk::Result> for Error {
    fn from(result: ash::vk::Result) -> Self {
        Self::Refused(format!("VK_{result:?}"))
    }
}
