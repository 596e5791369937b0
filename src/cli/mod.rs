//! The command line: a file for each command, and the pieces that they share.

pub mod error;
pub mod inputs;
pub mod options;
pub mod output;
pub mod parallel;
pub mod table;

mod check;
#[cfg(feature = "vulkan")]
pub mod driver;
mod explain;
mod explore;
mod import;
#[cfg(feature = "vulkan")]
mod measure;
mod missed;
mod report;
mod targets;
#[cfg(feature = "vulkan")]
mod tune;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
pub use error::{Error, Result, keep_going};
pub use inputs::Input;
pub use options::OptimizerArgs;

/// An e-graph optimizer for GPU shaders
#[derive(Debug, Parser)]
#[command(name = "eggshade", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Show the chain of rules from a shader's old form to its new one
    Explain(explain::Args),
    /// Compare two sets of shaders, as shader-db does
    Report(report::Args),
    /// Find patterns that Mesa's optimized NIR still leaves
    Missed(missed::Args),
    /// Check, list and explore rewrite rules
    #[command(subcommand)]
    Rules(RulesCommand),
    /// List the cost models, show one, or compare two
    Targets(targets::Args),
    /// Compile shaders on a Vulkan device, and write the driver's statistics
    #[cfg(feature = "vulkan")]
    Measure(measure::Args),
    /// Fit a cost model to a Vulkan device, or to measurements
    #[cfg(feature = "vulkan")]
    Tune(tune::Args),
}

#[derive(Debug, Subcommand)]
enum RulesCommand {
    /// Prove, test or refute rules
    Check(check::Args),
    /// Translate rules from the notation of nir_opt_algebraic.py
    Import(import::Args),
    #[command(flatten)]
    Explore(explore::Command),
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    run(Cli::parse().command).map_or_else(|error| error.report(), |()| ExitCode::SUCCESS)
}

fn run(command: Command) -> Result {
    match command {
        Command::Explain(args) => explain::run(args),
        Command::Report(args) => report::run(args),
        Command::Missed(args) => missed::run(args),
        Command::Rules(RulesCommand::Check(args)) => check::run(args),
        Command::Rules(RulesCommand::Import(args)) => import::run(args),
        Command::Rules(RulesCommand::Explore(command)) => explore::run(command),
        Command::Targets(args) => targets::run(args),
        #[cfg(feature = "vulkan")]
        Command::Measure(args) => measure::run(args),
        #[cfg(feature = "vulkan")]
        Command::Tune(args) => tune::run(args),
    }
}
