//! The command line: a file for each command, and the pieces that they share.

// The shared pieces.
mod destination;
mod error;
mod inputs;
mod options;
mod output;
mod parallel;
mod preshader;
mod show;
mod summary;
mod table;

// The commands.
mod bisect;
mod check;
mod cost;
mod discover;
#[cfg(feature = "vulkan")]
mod driver;
mod explain;
mod explore;
mod expr;
mod import;
#[cfg(feature = "vulkan")]
mod measure;
mod missed;
mod opt;
mod report;
mod spirv_opt;
mod targets;
#[cfg(feature = "vulkan")]
mod tune;

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use error::{Error, Result, keep_going};
use inputs::Input;
use options::OptimizerArgs;

const USAGE: &str = "eggshade <COMMAND>\n       eggshade [spirv-opt's flags] <INPUT> -o <OUT>";

const EXAMPLES: &str = "\
Examples:
  eggshade opt shader.spv -o shader.opt.spv     optimize one module
  eggshade opt shaders/ -o out/ --target rdna2  a whole tree, for one GPU
  eggshade -O in.spv -o out.spv                 in place of spirv-opt; see `eggshade -O --help`
  eggshade expr '(fsat (fneg (fmul a b)))'      see what becomes of an expression
  eggshade rules check my.rules                 prove or refute your own rules

Exit status: 0 done; 1 bad input, or a rule refuted; 2 wrong usage.";

/// An e-graph optimizer for GPU shaders
#[derive(Debug, Parser)]
#[command(name = "eggshade", version, override_usage = USAGE, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Optimize shaders
    Opt(opt::Args),
    /// Optimize one expression
    Expr(expr::Args),
    /// Estimate what shaders cost
    Cost(cost::Args),
    /// Show what changed in a shader, and by which rules
    Explain(explain::Args),
    /// Compare two sets of shaders, as shader-db does
    Report(report::Args),
    /// Find patterns that Mesa's optimized NIR still leaves
    Missed(missed::Args),
    /// Check, list and explore rewrite rules
    #[command(subcommand)]
    Rules(RulesCommand),
    /// List the cost models, show one, or compare two
    #[command(after_help = "Examples:\n  eggshade targets rdna2 > mine.toml\n  eggshade targets skl icl")]
    Targets(targets::Args),
    /// Compile shaders on a Vulkan device, and write the driver's statistics
    #[cfg(feature = "vulkan")]
    #[command(after_help = "Examples:\n  eggshade measure --list\n  eggshade measure shaders/ -o driver.csv")]
    Measure(measure::Args),
    /// Fit a cost model to a Vulkan device, or to measurements
    #[cfg(feature = "vulkan")]
    #[command(after_help = "Example:\n  eggshade tune shaders/ --base generic -o my-gpu.toml --html fit.html")]
    Tune(tune::Args),
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  source <(eggshade completions bash)")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

#[derive(Debug, Subcommand)]
enum RulesCommand {
    /// Prove, test or refute rules
    #[command(after_help = "Examples:\n  eggshade rules check mine.rules\n  eggshade rules check --only saturate")]
    Check(check::Args),
    /// Find new rules in shaders, and print them as a rule file
    #[command(after_help = "Example:\n  eggshade rules discover shaders/ --target rdna2 -o new.rules")]
    Discover(discover::Args),
    /// Translate rules from the notation of nir_opt_algebraic.py
    Import(import::Args),
    #[command(flatten)]
    Explore(explore::Command),
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let arguments: Vec<OsString> = std::env::args_os().collect();
    let result = match arguments.get(1) {
        Some(first) if is_spirv_opt_style(first) => spirv_opt::run(arguments),
        _ => run(Cli::parse_from(arguments).command),
    };
    result.map_or_else(|error| error.report(), |()| ExitCode::SUCCESS)
}

/// Whether the first argument is a flag or a file. Any other word is a command, perhaps misspelt.
fn is_spirv_opt_style(first: &OsStr) -> bool {
    let word = first.to_string_lossy();
    let is_ours = Command::has_subcommand(&word) || ["help", "-h", "--help", "-V", "--version"].contains(&&*word);
    !is_ours && (word.starts_with('-') || word.contains(['.', '/']) || Path::new(first).is_file())
}

fn run(command: Command) -> Result {
    match command {
        Command::Opt(args) => opt::run(args),
        Command::Expr(args) => expr::run(args),
        Command::Cost(args) => cost::run(args),
        Command::Explain(args) => explain::run(args),
        Command::Report(args) => report::run(args),
        Command::Missed(args) => missed::run(args),
        Command::Rules(RulesCommand::Check(args)) => check::run(args),
        Command::Rules(RulesCommand::Discover(args)) => discover::run(args),
        Command::Rules(RulesCommand::Import(args)) => import::run(args),
        Command::Rules(RulesCommand::Explore(command)) => explore::run(command),
        Command::Targets(args) => targets::run(args),
        #[cfg(feature = "vulkan")]
        Command::Measure(args) => measure::run(args),
        #[cfg(feature = "vulkan")]
        Command::Tune(args) => tune::run(args),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "eggshade", &mut script);
            output::print(script)
        }
    }
}
