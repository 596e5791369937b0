//! The `missed` command.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::discover::confirm::{self, Compiled};
use super::discover::take_census;
use super::inputs::{self, Input};
use super::options::OptimizerArgs;
use super::show::ShowArgs;
use super::{Result, output, parallel};
use crate::rules::freedom_names;
use crate::tools::missed::{Census, Form, Missed, find};
use crate::tools::page::Page;
use crate::{Format, Options, Program};

/// Its arguments.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  eggshade missed listings/ --target icl -o missed.rules")]
pub struct Args {
    /// NIR that a driver has finished optimizing: files, or directories of .nir files
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,

    /// Pass over expressions that occur fewer times than this
    #[arg(long, value_name = "N", default_value_t = 1)]
    min_count: usize,

    /// Also write the rules to this file
    #[arg(short, long, value_name = "RULE_FILE")]
    output: Option<PathBuf>,

    #[command(flatten)]
    confirm: confirm::Args,

    #[command(flatten)]
    show: ShowArgs,

    #[command(flatten)]
    optimizer: OptimizerArgs,
}

/// Runs it.
pub fn run(args: Args) -> Result {
    let (options, inputs) = (args.optimizer.options()?, inputs::collect(&args.inputs)?);
    let device = args.confirm.open(&options.target)?;
    let progress = parallel::progress("reading", inputs.len());
    let (census, read, status) = take_census(&inputs, &progress, |input, program| count(input, program, &options));
    let names: Vec<&str> = read.iter().map(|input| &*input.name).collect();
    let patterns = find(&census, &options, args.min_count, &progress);
    progress.finish_and_clear();
    let compiled = device.compile(&patterns.iter().map(|pattern| &pattern.forms[0].example).collect::<Vec<_>>());
    if !names.is_empty() {
        args.show.show(&data(&patterns, &compiled, &names), &page(&patterns, &compiled, &names))?;
    }
    if let Some(path) = args.output.filter(|_| !names.is_empty()) {
        let forms = patterns.iter().flat_map(|pattern| &pattern.forms);
        output::write(&path, forms.map(|form| format!("{}\n", form.rule)).collect::<String>())?;
    }
    status
}

fn count(input: &Input, program: &Program, options: &Options) -> Result<Census> {
    if program.format() != Format::Nir {
        return Err(input.error("`missed` reads the NIR text that a driver prints, and this is a shader's source"));
    }
    Ok(Census::of(program.shader(), &options.target))
}

fn page(patterns: &[Missed], compiled: &[Option<Compiled>], names: &[&str]) -> Page {
    let mut page = Page::new("Patterns that the driver misses");
    page.text(format!("Shaders read: {}. Patterns that eggshade still improves: {}.", names.len(), patterns.len()));
    let rows = patterns.iter().zip(1..).map(|(Missed { count, shaders, saving, forms }, rank): (_, usize)| {
        let figures = [rank.to_string(), format!("{saving:.1}"), count.to_string(), shaders.len().to_string()];
        figures.into_iter().chain([forms[0].rule.to_string(), forms[0].algebraic.clone()]).collect()
    });
    page.long_table(&["rank", "saving", "count", "shaders", "rule", "algebraic"], rows.collect());
    for ((Missed { count, shaders, saving, forms }, compiled), rank) in patterns.iter().zip(compiled).zip(1..) {
        let example = shaders.first().map_or("", |&shader| names[shader as usize]);
        let (each, shaders) = (saving / *count as f64, shaders.len());
        page.heading(format!("{rank}. saves {saving:.1} = {count} x {each:.1}; shaders: {shaders}, such as {example}"));
        let lines = |Form { rule, algebraic, verdict, .. }: &Form| format!("  {rule} ; {verdict}\n  {algebraic}\n");
        let compiled = compiled.iter().map(|compiled| format!("  {compiled}\n"));
        page.code(compiled.chain(forms.iter().map(lines)).collect::<String>());
    }
    page
}

fn data(patterns: &[Missed], compiled: &[Option<Compiled>], names: &[&str]) -> Value {
    let form = |Form { rule, algebraic, verdict, .. }: &Form| {
        let (needs, verdict) = (freedom_names(rule.needs), verdict.to_string());
        json!({ "rule": rule.to_string(), "algebraic": algebraic, "needs": needs, "verdict": verdict })
    };
    let patterns = patterns.iter().zip(compiled).map(|(Missed { count, shaders, saving, forms }, compiled)| {
        let shaders: Vec<&str> = shaders.iter().map(|&shader| names[shader as usize]).collect();
        let forms = Vec::from_iter(forms.iter().map(form));
        json!({ "count": count, "saving": saving, "shaders": shaders, "forms": forms, "device": compiled })
    });
    json!({ "shaders": names.len(), "patterns": Vec::from_iter(patterns) })
}
