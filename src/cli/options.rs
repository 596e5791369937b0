//! The optimizer's flags, which several commands share.

use std::path::PathBuf;

/// The optimizer's flags. Take them with `#[command(flatten)]`.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Optimizer")]
pub struct OptimizerArgs {
    /// The GPU to optimize for: a name that `eggshade targets` lists, or the path of a cost model
    #[arg(long, value_name = "T", default_value = "generic")]
    pub target: String,

    /// Add the rules in a file or directory, once they pass the seeded tests
    #[arg(long, value_name = "PATH")]
    pub rules: Vec<PathBuf>,

    /// Switch off a rule, a rule file or a pass
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub disable: Vec<String>,
}
