//! The `missed` command.

use std::fmt::Write;
use std::path::PathBuf;

use rayon::prelude::*;
use serde_json::json;

use super::error::keep_going;
use super::inputs::{self, Input};
use super::options::OptimizerArgs;
use super::{Result, output, parallel};
use crate::missed::{Census, Form, Missed, find};
use crate::rules::freedom_names;
use crate::{Format, Options};

/// Shaders are counted this many at a time, which bounds the memory that their separate counts take.
const BATCH: usize = 64;

/// Its arguments.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  eggshade missed listings/ --target icl > missed.rules")]
pub struct Args {
    /// NIR that a driver has finished optimizing: files, or directories of .nir files
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,

    /// Pass over expressions that occur fewer times than this
    #[arg(long, value_name = "N", default_value_t = 1)]
    min_count: usize,

    /// Print JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    optimizer: OptimizerArgs,
}

/// Runs it.
pub fn run(args: Args) -> Result {
    let (options, inputs) = (args.optimizer.options()?, inputs::collect(&args.inputs)?);
    let (mut census, mut names, mut status) = (Census::default(), Vec::new(), Ok(()));
    let progress = parallel::progress("reading", inputs.len());
    for batch in inputs.chunks(BATCH) {
        let counts: Vec<_> = batch.par_iter().map(|input| Ok((input, count(input, &options)?))).collect();
        let (counts, outcome) = progress.suspend(|| keep_going(counts));
        for (input, counted) in counts {
            census.merge(counted);
            names.push(&*input.name);
        }
        status = status.and(outcome);
        progress.inc(batch.len() as u64);
    }
    let patterns = find(&census, &options, args.min_count, &progress);
    progress.finish_and_clear();
    if !names.is_empty() {
        output::print(if args.json { as_json(&patterns, &names) } else { as_text(&patterns, &names) })?;
    }
    status
}

fn count(input: &Input, options: &Options) -> Result<Census> {
    let program = input.program()?;
    if program.format() != Format::Nir {
        return Err(input.error("`missed` reads the NIR text that a driver prints, and this is a shader's source"));
    }
    Ok(Census::of(program.shader(), &options.target))
}

/// A rule file, with the rest in comments.
fn as_text(patterns: &[Missed], names: &[&str]) -> String {
    let mut text = format!("; patterns: {}, shaders read: {}\n", patterns.len(), names.len());
    for (pattern, rank) in patterns.iter().zip(1..) {
        let Missed { count, shaders, saving, forms } = pattern;
        let example = shaders.first().map_or("", |&shader| names[shader as usize]).escape_debug();
        let (each, shaders) = (saving / *count as f64, shaders.len());
        _ = writeln!(text, "\n; {rank}. saves {saving:.0} = {count} x {each:.1}, in {shaders} of the shaders, such as {example}");
        for Form { rule, algebraic, verdict } in forms {
            _ = writeln!(text, "{rule} ; {verdict}\n;   {algebraic}");
        }
    }
    text
}

fn as_json(patterns: &[Missed], names: &[&str]) -> String {
    let form = |Form { rule, algebraic, verdict }: &Form| {
        let (needs, verdict) = (freedom_names(rule.needs), verdict.to_string());
        json!({ "rule": rule.to_string(), "algebraic": algebraic, "needs": needs, "verdict": verdict })
    };
    let patterns = patterns.iter().map(|Missed { count, shaders, saving, forms }| {
        let shaders: Vec<&str> = shaders.iter().map(|&shader| names[shader as usize]).collect();
        json!({ "count": count, "saving": saving, "shaders": shaders, "forms": Vec::from_iter(forms.iter().map(form)) })
    });
    format!("{:#}\n", json!({ "shaders": names.len(), "patterns": Vec::from_iter(patterns) }))
}
