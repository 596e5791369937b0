//! `eggshade rules check`: a verdict for each rule.

mod screened;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::ValueEnum;
use serde_json::json;

pub use screened::screen;

use super::{Error, Result, output, parallel};
use crate::diagnostic::plural;
use crate::rules::{Rule, RuleSet, freedom_names};
use crate::tools::check::{Report, Settings, Verdict, check, has_z3};

/// A longer name pushes only its own verdict to the right.
const MAX_NAME_WIDTH: usize = 60;

/// Its arguments.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Rule files, or directories of them [default: the built-in rules]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Check only this rule, or the rules of this file
    #[arg(long, value_name = "RULE|RULE_FILE")]
    only: Vec<String>,
    /// Test only, without z3
    #[arg(long)]
    no_proofs: bool,
    /// Seconds of an idle core that z3 gets for one question; a rule on which it runs out is only tested
    #[arg(long, value_name = "SECONDS", default_value_t = 2, value_parser = clap::value_parser!(u16).range(1..))]
    timeout: u16,
    /// Inputs to try at each bit size
    #[arg(long, default_value_t = Settings::PROOFS.samples as u32, value_parser = clap::value_parser!(u32).range(1..))]
    samples: u32,
    /// Where the random inputs start
    #[arg(long, default_value_t = Settings::PROOFS.seed)]
    seed: u64,
    /// Also write the rules that pass to this file, each with its verdict
    #[arg(short, long, value_name = "RULE_FILE")]
    output: Option<PathBuf>,
    /// Write only the rules that are proved
    #[arg(long, requires = "output")]
    proved: bool,
    /// How to write the verdicts
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Format {
    Text,
    Json,
}

/// Runs it.
pub fn run(args: Args) -> Result {
    args.output.iter().try_for_each(|path| refuse_to_replace(path, &args.paths))?;
    let rules = chosen_rules(&args)?;
    let proving = !args.no_proofs && has_z3();
    if !proving && !args.no_proofs {
        output::note(
            "note: there is no z3 on the PATH, so only rules with few enough inputs to try them all are proved",
        );
    }
    let proof_time = proving.then(|| Duration::from_secs(args.timeout.into()));
    let settings = Settings { samples: args.samples as usize, seed: args.seed, proof_time, ..Settings::PROOFS };
    let reports = parallel::map("checking", &rules, |rule| check(rule, &settings));
    let verdicts = match args.format {
        Format::Text => text(&rules, &reports),
        Format::Json => format!("{:#}\n", as_json(&rules, &reports, proving)),
    };
    match args.output.as_deref().is_some_and(output::is_stream) {
        true => output::note(verdicts.trim_end()),
        false => output::print(verdicts)?,
    }
    if let Some(path) = &args.output {
        let is_wanted = if args.proved { Verdict::is_proved } else { Verdict::passes };
        let sound = rules.iter().zip(&reports).filter(|(_, report)| is_wanted(&report.verdict));
        output::write(path, sound.map(|(rule, report)| format!("{rule} ; {}\n", report.verdict)).collect::<String>())?;
    }
    if reports.iter().all(|report| report.verdict.passes()) { Ok(()) } else { Err(Error::Reported) }
}

/// Fails if `output` is one of the rule files in `inputs`, since what it holds would be lost.
pub fn refuse_to_replace(output: &Path, inputs: &[PathBuf]) -> Result {
    let Ok(existing) = output.canonicalize() else { return Ok(()) };
    let holds_it = |input: PathBuf| input == existing || Some(&*input) == existing.parent();
    if inputs.iter().filter_map(|input| input.canonicalize().ok()).any(holds_it) {
        return Err(Error::usage(format_args!("{} is among the inputs; give -o another file", output.display())));
    }
    Ok(())
}

fn chosen_rules(args: &Args) -> Result<Vec<Rule>> {
    let mut set = if args.paths.is_empty() { RuleSet::builtin() } else { RuleSet::default() };
    for path in &args.paths {
        set.add_path(path)?;
    }
    let wanted: Vec<_> = args.only.iter().map(|name| set.named(name)).collect();
    if let Some((unknown, _)) = args.only.iter().zip(&wanted).find(|(_, is_named)| !set.rules().iter().any(is_named)) {
        return Err(Error::usage(format_args!("there is no rule or rule file called `{unknown}`")));
    }
    set.retain(|rule| wanted.is_empty() || wanted.iter().any(|is_named| is_named(rule)));
    if set.rules().is_empty() {
        return Err(Error::failed("there are no rules to check"));
    }
    Ok(set.rules().to_vec())
}

/// What follows a rule's name.
fn summary(rule: &Rule, Report { verdict, sizes, unneeded }: &Report) -> String {
    let sizes_where = |wanted: &dyn Fn(&Verdict) -> bool| {
        let matching: Vec<&str> = sizes.iter().filter(|(_, found)| wanted(found)).map(|(size, _)| &**size).collect();
        (!matching.is_empty()).then(|| matching.join(", "))
    };
    let mut parts = Vec::new();
    if verdict.passes() {
        for kind in [Verdict::Tested, Verdict::ProvedOverReals, Verdict::Proved] {
            parts.extend(sizes_where(&|found| *found == kind).map(|sizes| format!("{kind} at {sizes}")));
        }
    } else {
        parts.push(format!("{verdict} ({}.rules:{})", rule.file, rule.line));
        parts.extend(sizes_where(&Verdict::passes).map(|sizes| format!("no counterexample at {sizes}")));
    }
    if !unneeded.is_empty() {
        parts.push(format!("does not need {}", freedom_names(*unneeded).join(", ")));
    }
    parts.join("; ")
}

fn text(rules: &[Rule], reports: &[Report]) -> String {
    let width = rules.iter().map(|rule| rule.name.chars().count()).max().unwrap_or(0).min(MAX_NAME_WIDTH);
    let line = |(rule, report): (&Rule, &Report)| format!("{:width$}  {}\n", rule.name, summary(rule, report));
    let text: String = rules.iter().zip(reports).map(line).collect();
    let mut counts = BTreeMap::new();
    reports.iter().for_each(|report| *counts.entry(report.verdict.name()).or_insert(0) += 1);
    let counts: Vec<String> = counts.iter().map(|(name, count)| format!("{count} {name}")).collect();
    text + &format!("{}: {}\n", plural(rules.len(), "rule"), counts.join(", "))
}

fn as_json(rules: &[Rule], reports: &[Report], proving: bool) -> serde_json::Value {
    let entry = |(rule, report): (&Rule, &Report)| {
        let sizes: Vec<_> =
            report.sizes.iter().map(|(types, verdict)| json!({"types": types, "verdict": verdict.name()})).collect();
        json!({
            "name": rule.name,
            "file": *rule.file,
            "line": rule.line,
            "verdict": report.verdict.name(),
            "sizes": sizes,
            "counterexample": if let Verdict::Refuted(example) = &report.verdict { Some(example) } else { None },
            "unneeded": freedom_names(report.unneeded),
        })
    };
    json!({"z3": proving, "rules": rules.iter().zip(reports).map(entry).collect::<Vec<_>>()})
}
