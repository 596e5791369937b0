//! `report --run`: the two sides compared by their times on a device.

use std::path::Path;

use super::Treatment;
use crate::Emit;
use crate::cli::measure::{DeviceArgs, RunArgs, Speedups, module};
use crate::cli::{Error, Input, Result};
use crate::front::spirv::words_of;
use crate::tools::measure::Pool;

/// The flags that `report` takes for it.
#[derive(Debug, clap::Args)]
#[group(id = "timed-flags")]
pub struct Args {
    #[command(flatten)]
    timing: RunArgs,

    #[command(flatten)]
    device: DeviceArgs,
}

impl Args {
    /// Opens the device, if the flags ask for one.
    pub fn open(&self) -> Result<Option<Pool>> {
        if !self.timing.run && self.device != DeviceArgs::default() {
            return Err(Error::usage(
                "a device is used only with --run; for its statistics, compare two CSVs of `measure`",
            ));
        }
        self.timing.run.then(|| self.timing.pool(&self.device)).transpose()
    }
}

pub fn run(args: &super::Args, pool: &Pool, paths: [&Path; 2], treatments: [Treatment; 2]) -> Result {
    if !args.measure.is_empty() || args.price_on.is_some() {
        return Err(Error::usage("--run compares times, so it takes neither --measure nor --price-on"));
    }
    let load = |side: usize, input: &Input| match &treatments[side].optimized {
        Some(options) => input.contained(|| {
            let optimized = input.program()?.optimize(Emit::Spirv, options).map_err(|error| input.error(error))?;
            Ok(words_of(&optimized.bytes)?)
        }),
        None => module(input),
    };
    let (speedups, status) = Speedups::measure(pool, paths, load)?;
    if !speedups.is_empty() {
        let mut page = args.empty_page();
        speedups.add_to(&mut page);
        args.show.show(&speedups, &page)?;
    }
    status
}
