//! `eggshade rules discover`, and what `missed` shares with it.

pub mod confirm;

use std::path::PathBuf;
use std::time::Duration;

use indicatif::ProgressBar;
use rayon::prelude::*;

use super::{Input, OptimizerArgs, Result, inputs, keep_going, output, parallel};
use crate::diagnostic::plural;
use crate::tools::check::{self, has_z3};
use crate::tools::discover::{Census, Discovery, Settings, discover};
use crate::{Emit, Program};
use confirm::Compiled;

/// Shaders are counted this many at a time, which bounds the memory that their separate counts take.
const BATCH: usize = 64;
/// z3's time for one question. A rule that needs more is rare, and there are many rules.
const PROOF_TIME: Duration = Duration::from_secs(1);

/// Its arguments.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// SPIR-V, WGSL or NIR files, or directories of them
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,

    /// Where to write the rules
    #[arg(short, long, value_name = "RULE_FILE", default_value = "-", value_parser = super::show::report_file)]
    output: PathBuf,

    /// Search this many expressions of each size, the most widespread first
    #[arg(long, value_name = "N", default_value_t = 12_000)]
    expressions: usize,

    /// Pass over expressions that occur fewer times than this
    #[arg(long, value_name = "N", default_value_t = 1)]
    min_count: usize,

    /// Where the random inputs start
    #[arg(long, default_value_t = 0)]
    seed: u64,

    #[command(flatten)]
    confirm: confirm::Args,

    #[command(flatten)]
    optimizer: OptimizerArgs,
}

/// Runs it.
pub fn run(args: Args) -> Result {
    let (options, inputs) = (args.optimizer.options()?, inputs::collect(&args.inputs)?);
    super::check::refuse_to_replace(&args.output, &args.optimizer.rules)?;
    let device = args.confirm.open(&options.target)?;
    let proof_time = has_z3().then_some(PROOF_TIME);
    if proof_time.is_none() {
        output::note("note: there is no z3 on the PATH, so most rules are only tested");
    }
    let progress = parallel::progress("optimizing", inputs.len());
    let (census, read, status) = take_census(&inputs, &progress, |_, program| {
        Ok(Census::after_optimizing(program.shader(), &program.settings(Emit::Spirv, &options)))
    });
    if read.is_empty() {
        return status;
    }
    let check = check::Settings { proof_time, seed: args.seed, ..check::Settings::TESTS };
    let check = check::Settings { shapes: check::Settings::PROOFS.shapes, ..check };
    let settings = Settings { expressions: args.expressions, least_count: args.min_count, check };
    let found = discover(&census, &options, &settings, &progress);
    progress.finish_and_clear();
    let compiled = device.compile(&found.iter().map(|discovery| &discovery.example).collect::<Vec<_>>());
    let head = format!("; {} found in {}.\n", plural(found.len(), "new rule"), plural(read.len(), "shader"));
    output::write(&args.output, head + &found.iter().zip(&compiled).map(entry).collect::<String>())?;
    status
}

/// The census of some shaders, those of them that could be read, and the status with which to end.
pub fn take_census<'a>(
    inputs: &'a [Input],
    progress: &ProgressBar,
    count: impl Fn(&Input, &Program) -> Result<Census> + Sync,
) -> (Census, Vec<&'a Input>, Result) {
    let (mut census, mut read, mut status) = (Census::default(), Vec::new(), Ok(()));
    for batch in inputs.chunks(BATCH) {
        let counted = |input: &'a Input| input.contained(|| Ok((input, count(input, &input.program()?)?)));
        let counts: Vec<_> = batch.par_iter().with_max_len(1).map(counted).inspect(|_| progress.inc(1)).collect();
        let (counts, outcome) = progress.suspend(|| keep_going(counts));
        for (input, counted) in counts {
            census.merge(counted);
            read.push(input);
        }
        status = status.and(outcome);
    }
    (census, read, status)
}

fn entry(
    (Discovery { rule, verdict, count, shaders, saving, .. }, compiled): (&Discovery, &Option<Compiled>),
) -> String {
    let (places, shaders) = (plural(*count, "place"), plural(shaders.len(), "shader"));
    let compiled = compiled.as_ref().map(|compiled| format!(" {compiled}")).unwrap_or_default();
    let worth = match count {
        0 => "Simplifies only what other rules make".into(),
        _ => format!("Saves {saving:.0} at {places} in {shaders}"),
    };
    format!("\n; {worth}; {verdict}.{compiled}\n{rule}\n")
}
