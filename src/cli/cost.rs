//! The `cost` command: what shaders cost as they stand.

use std::path::PathBuf;

use super::options::load_target;
use super::{Result, inputs, keep_going, output, parallel, table};
use crate::rules::RuleSet;

const EXAMPLES: &str = "\
Examples:
  eggshade cost shader.spv --target icl
  eggshade cost shaders/ --format csv > before.csv";

const COLUMNS: [&str; 6] = ["shader", "instructions", "cycles", "size", "hash", "registers"];

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A SPIR-V, WGSL or NIR file, `-` for standard input, or a directory
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,

    /// The GPU: a name that `eggshade targets` lists, or the path of a cost model
    #[arg(long, value_name = "T", default_value = "generic")]
    target: String,

    /// How to print the table
    #[arg(long, default_value = "text")]
    format: Format,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Format {
    Text,
    Csv,
}

pub fn run(args: Args) -> Result {
    let target = load_target(&args.target)?;
    // A user's own rules, which this command does not read, may yet lower the operation.
    if let Err(error) = target.check_lowerings(&RuleSet::builtin()) {
        output::note(format_args!("warning: {error}"));
    }
    let inputs = inputs::collect(&args.inputs)?;
    let (rows, status) = keep_going(parallel::map("estimating", &inputs, |input| {
        input.contained(|| {
            let program = input.program()?;
            let cost = program.cost(&target);
            let [instructions, cycles, size, registers] =
                [cost.instructions, cost.cycles, cost.size, cost.registers].map(|n| format!("{n:.0}"));
            Ok(vec![input.name.clone(), instructions, cycles, size, program.shader().hash.clone(), registers])
        })
    }));
    match args.format {
        _ if rows.is_empty() => {}
        Format::Text => output::print(table::text(&COLUMNS, &rows))?,
        Format::Csv => output::print(table::csv(&COLUMNS, &rows)?)?,
    }
    status
}
