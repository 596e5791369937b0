//! Asking a driver whether the cheaper side of a find really is cheaper.

use std::fmt;

use serde::Serialize;

use crate::Target;
use crate::cli::Result;
#[cfg(feature = "vulkan")]
use crate::cli::measure::DeviceArgs;
use crate::cli::{Error, parallel};
use crate::tools::discover::COPIES;
use crate::tools::discover::Example;
use crate::tools::measure::{Pool, Statistic};

/// The flags for it. Take them with `#[command(flatten)]`.
#[derive(Clone, Debug, clap::Args)]
#[group(id = "confirm-flags")]
pub struct Args {
    /// Compile both sides of each find on a Vulkan device, and say whether the driver's code gets shorter
    #[cfg(feature = "vulkan")]
    #[arg(long)]
    driver: bool,

    #[cfg(feature = "vulkan")]
    #[command(flatten)]
    device: DeviceArgs,
}

/// What a driver made of one find.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
#[cfg_attr(not(feature = "vulkan"), allow(dead_code))]
pub enum Compiled {
    /// By how much its figure falls, for one copy of the expression.
    Saves(f64),
    /// Why there is no figure.
    Failed(String),
}

impl fmt::Display for Compiled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Saves(saving) if *saving > 0.0 => write!(f, "On the device: shorter by {saving}."),
            Self::Saves(saving) if *saving < 0.0 => write!(f, "On the device: longer by {}.", -saving),
            Self::Saves(_) => write!(f, "On the device: no shorter."),
            // A driver's words must stay on their line of a rule file.
            Self::Failed(reason) => write!(f, "Not compiled: {}.", reason.replace(char::is_control, " ")),
        }
    }
}

/// The device, if the flags ask for one.
pub struct Device {
    #[cfg(feature = "vulkan")]
    opened: Option<(Pool, Statistic)>,
}

#[cfg(feature = "vulkan")]
impl Args {
    /// Opens the device. It will judge by the target's objective.
    pub fn open(&self, target: &Target) -> Result<Device> {
        if !self.driver && self.device != DeviceArgs::default() {
            return Err(Error::usage("the flags for a Vulkan device need --driver"));
        }
        Ok(Device { opened: self.driver.then(|| self.device.open_for(target.fragment.objective)).transpose()? })
    }
}

#[cfg(feature = "vulkan")]
impl Device {
    /// An answer for each example, if there is a device.
    pub fn compile(&self, examples: &[&Example]) -> Vec<Option<Compiled>> {
        let Some((pool, statistic)) = &self.opened else { return vec![None; examples.len()] };
        let figure = |words: &[u32]| statistic.total(&pool.measure(words).map_err(|error| error.to_string())?);
        let saving = |example: &Example| {
            let [before, after] = example.modules().ok_or("SPIR-V cannot say it")?;
            Ok::<_, String>((figure(&before)? - figure(&after)?) / f64::from(COPIES))
        };
        parallel::map("compiling", examples, |example| {
            Some(saving(example).map_or_else(Compiled::Failed, Compiled::Saves))
        })
    }
}

#[cfg(not(feature = "vulkan"))]
impl Args {
    pub fn open(&self, _: &Target) -> Result<Device> {
        Ok(Device {})
    }
}

#[cfg(not(feature = "vulkan"))]
impl Device {
    pub fn compile(&self, examples: &[&Example]) -> Vec<Option<Compiled>> {
        vec![None; examples.len()]
    }
}
