//! `opt --driver`: lets a real driver choose among several results.

use std::cmp::Reverse;

use ordered_float::OrderedFloat;

use super::measure::DeviceArgs;
use super::{Error, Result};
use crate::measure::{Pool, Statistic};
use crate::pipeline::Variant;
use crate::spirv::words_of;
use crate::target::{Objective, Target};
use crate::{Emit, Optimized, Options, Program};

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

    /// Of the results for every [`Variant`], the one that the driver likes best. They all have the same code for
    /// `Position`, and one has everything else as it came. If the driver takes none, the cost model decides.
    pub fn best(&self, program: &Program, options: &Options) -> Result<Optimized, crate::Error> {
        let mut results: Vec<Optimized> = Vec::new();
        for variant in Variant::ALL {
            let result = program.optimize(Emit::Spirv, &Options { variant, ..options.clone() })?;
            if results.iter().all(|earlier| earlier.bytes != result.bytes) {
                results.push(result);
            }
        }
        if results.len() == 1 {
            return Ok(results.remove(0));
        }
        let ranks: Vec<_> = results.iter().map(|result| self.rank(&result.bytes)).collect();
        let best = ranks.iter().enumerate().filter_map(|(index, rank)| Some((rank.as_ref().ok()?, index))).min();
        let mut chosen = results.swap_remove(best.map_or(0, |(_, index)| index));
        if let Some(cause) = ranks.iter().find_map(|rank| rank.as_ref().err()) {
            let how = if best.is_some() { "a result was passed over" } else { "the cost model decided alone" };
            chosen.outcome.warnings.push(format!("{how}, as {cause}"));
        }
        Ok(chosen)
    }

    /// Lower is better. Counts at different SIMD widths do not compare, and a driver narrows only when it has to.
    fn rank(&self, module: &[u8]) -> Result<impl Ord + use<>, String> {
        let words = words_of(module).map_err(|error| error.to_string())?;
        let measurements = self.pool.measure(&words).map_err(|error| error.to_string())?;
        let width: u32 = measurements.iter().map(|measurement| measurement.width).sum();
        let cycles = Statistic::Usual(Objective::Cycles).total(&measurements).ok();
        Ok((Reverse(width), OrderedFloat(self.statistic.total(&measurements)?), cycles.map(OrderedFloat)))
    }
}
