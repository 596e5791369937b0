//! `opt --driver`: lets a real driver choose among several results.

use super::{Error, Result};

/// The flags that `opt` takes for it.
#[derive(Clone, Debug, Default, clap::Args)]
#[group(id = "driver-flags")]
pub struct Args {
    /// Compile a few results and the input on a Vulkan device, and keep the best
    #[arg(long)]
    pub driver: bool,
}

/// A device, shared by all of `opt`'s threads.
pub struct Driver;

impl Driver {
    /// Opens the device, if the flags ask for one.
    pub fn open(args: &Args) -> Result<Option<Self>> {
        if args.driver { Err(Error::usage("`--driver` is not built yet")) } else { Ok(None) }
    }

    /// The index of the best module. The first is the input, and the rest are the results for each variant.
    pub fn choose(&self, _modules: &[Vec<u32>]) -> Result<usize> {
        Ok(1)
    }
}
