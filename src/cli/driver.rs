//! `opt --driver`: lets a real driver choose among several results.

use super::measure::DeviceArgs;
use super::{Error, Result};
use crate::measure::{Pool, Statistic};
use crate::spirv::words_of;
use crate::target::{Objective, Target};
use crate::tune::{Figures, choose};
use crate::{Optimized, Options, Program};

/// The flags that `opt` takes for it.
#[derive(Clone, Debug, Default, clap::Args)]
#[group(id = "driver-flags")]
pub struct Args {
    /// Compile a few results and the input on a Vulkan device, and keep the best
    #[arg(long)]
    pub driver: bool,

    #[command(flatten)]
    device: DeviceArgs,
}

/// A device, shared by all of `opt`'s threads.
pub struct Driver {
    pool: Pool,
    statistic: Statistic,
}

impl Driver {
    /// Opens the device, if the flags ask for one. It will judge by the target's objective.
    pub fn open(args: &Args, target: &Target) -> Result<Option<Self>> {
        if !args.driver {
            return match args.device == DeviceArgs::default() {
                true => Ok(None),
                false => Err(Error::usage("--device, --statistic, --timeout and --cache need --driver")),
            };
        }
        let (pool, statistic) = args.device.open_for(target.fragment.objective)?;
        Ok(Some(Self { pool, statistic }))
    }

    /// The variant of a program that the driver likes best.
    pub fn best(&self, program: &Program, options: &Options) -> Result<Optimized, crate::Error> {
        choose(program, options, &|module| self.figures(module))
    }

    fn figures(&self, module: &[u8]) -> Result<Figures, String> {
        let words = words_of(module).map_err(|error| error.to_string())?;
        let measurements = self.pool.measure(&words).map_err(|error| error.to_string())?;
        Ok(Figures {
            cost: self.statistic.total(&measurements)?,
            cycles: Statistic::Usual(Objective::Cycles).total(&measurements).ok(),
            width: measurements.iter().map(|measurement| measurement.width).sum(),
            widest: measurements.iter().map(|measurement| measurement.widest).sum(),
        })
    }
}
