//! `opt --driver`: lets a real driver choose among several results.

use std::cell::OnceCell;

use super::measure::{DeviceArgs, RunArgs};
use super::{Error, Result};
use crate::front::spirv::words_of;
use crate::target::{Objective, Target};
use crate::tools::measure::{self, Agreement, Pool, Statistic};
use crate::tools::tune::{Figures, choose};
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

    #[command(flatten)]
    timing: RunArgs,
}

/// A device, shared by all of `opt`'s threads.
pub struct Driver {
    pool: Pool,
    /// What it judges by. Without one, that is the time that a shader takes.
    statistic: Option<Statistic>,
}

impl Driver {
    /// Opens the device, if the flags ask for one. It will judge by the target's objective, or by time.
    pub fn open(args: &Args, target: &Target) -> Result<Option<Self>> {
        if !args.driver {
            return match args.device == DeviceArgs::default() && !args.timing.run {
                true => Ok(None),
                false => Err(Error::usage("--device, --statistic, --timeout, --cache and --run need --driver")),
            };
        }
        if args.timing.run {
            return Ok(Some(Self { pool: args.timing.pool(&args.device)?, statistic: None }));
        }
        let (pool, statistic) = args.device.open_for(target.fragment.objective)?;
        Ok(Some(Self { pool, statistic: Some(statistic) }))
    }

    /// The variant of a program that the driver likes best.
    pub fn best(&self, program: &Program, options: &Options) -> Result<Optimized, crate::Error> {
        // An input that cannot be run would fail again beside each candidate, perhaps after a long wait.
        let unusable = OnceCell::new();
        choose(program, options, &|module| {
            let words = words_of(module).map_err(|error| error.to_string())?;
            match &self.statistic {
                Some(statistic) => self.figures(&words, statistic),
                None => self.relative_time([program.words().unwrap_or_default(), &words], &unusable),
            }
        })
    }

    /// A candidate's time as a fraction of the input's. It is taken at the slow end of its confidence interval, so that
    /// only a clear gain beats the input. A candidate whose outputs differ is refused.
    fn relative_time(&self, [input, candidate]: [&[u32]; 2], unusable: &OnceCell<String>) -> Result<Figures, String> {
        unusable.get().cloned().map_or(Ok(()), Err)?;
        let timings = self.pool.time(input, Some(candidate)).map_err(|error| match &error {
            measure::Error::During(step, _) if step.module > 0 => format!("it was {error}"),
            _ => unusable.get_or_init(|| format!("the input cannot be timed: {error}")).clone(),
        })?;
        let mut cost = 0.0;
        for timing in &timings {
            if let Some(outputs @ Agreement::Differ(_)) = &timing.agreement {
                return Err(format!("its outputs {outputs}"));
            }
            cost += if input == candidate { 1.0 } else { timing.speedup().low.recip() };
        }
        Ok(Figures { cost, cycles: None, width: 0, widest: 0 })
    }

    fn figures(&self, words: &[u32], statistic: &Statistic) -> Result<Figures, String> {
        let measurements = self.pool.measure(words).map_err(|error| error.to_string())?;
        Ok(Figures {
            cost: statistic.total(&measurements)?,
            cycles: Statistic::Usual(Objective::Cycles).total(&measurements).ok(),
            width: measurements.iter().map(|measurement| measurement.width).sum(),
            widest: measurements.iter().map(|measurement| measurement.widest).sum(),
        })
    }
}
