//! The `rules list`, `stats`, `ablate` and `graph` commands.

mod pages;

use std::path::PathBuf;

use super::options::nearest_name;
use super::show::{ShowArgs, report_file};
use super::{Error, OptimizerArgs, Result, inputs, keep_going, parallel};
use crate::rules::Rule;
use crate::tools::explore::{Ablation, Reach, Relations, Statistics, Trace, Trials};
use crate::{Options, Program, RuleSet};

/// The commands, which appear under `rules`.
#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// List the rules
    #[command(after_help = "Example:\n  eggshade rules list --only saturate")]
    List(Shared),
    /// Count each rule's matches, nodes, time and uses in proofs
    #[command(after_help = "Example:\n  eggshade rules stats shaders/ --rules my.rules --only my")]
    Stats(OnShaders),
    /// Find what each rule, file and pair of rules is worth, by leaving it out
    #[command(after_help = "Example:\n  eggshade rules ablate shaders/ --target icl --html worth.html")]
    Ablate {
        #[command(flatten)]
        on: OnShaders,

        /// Rerun every shader where a rule matches, not only those where it is in a proof
        #[arg(long, help_heading = None)]
        thorough: bool,
    },
    /// Show which rules enable, undo and derive each other
    #[command(after_help = "Example:\n  eggshade rules graph shaders/ --only sat-neg-mul")]
    Graph {
        #[command(flatten)]
        on: OnShaders,

        /// Write the graph for Graphviz; without FILE, print it instead
        #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "-", help_heading = None)]
        #[arg(value_parser = report_file)]
        dot: Option<PathBuf>,
    },
}

#[derive(Debug, clap::Args)]
pub struct OnShaders {
    /// A SPIR-V, WGSL or NIR file, or a directory
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,

    #[command(flatten)]
    shared: Shared,
}

#[derive(Debug, clap::Args)]
pub struct Shared {
    /// Report only on this rule or rule file. The others still run
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    only: Vec<String>,

    #[command(flatten)]
    show: ShowArgs,

    #[command(flatten)]
    optimizer: OptimizerArgs,
}

impl Shared {
    /// The optimizer's options, and which rules to report on.
    fn load(&self) -> Result<(Options, impl Fn(&Rule) -> bool + Sync + use<>)> {
        let options = self.optimizer.options()?;
        let (everything, mut unwanted) = (self.only.is_empty(), RuleSet::clone(&options.rules));
        for name in &self.only {
            if !unwanted.disable(name) && !RuleSet::clone(&options.rules).disable(name) {
                let nearest = nearest_name(name, &options.rules, &[]);
                let mistake = format!("--only: no rule or rule file that is on is named `{name}`");
                return Err(Error::usage(format!("{mistake}; the nearest is `{nearest}`")));
            }
        }
        Ok((options, move |rule: &Rule| everything || unwanted.get(&rule.name).is_none()))
    }
}

impl OnShaders {
    /// Works on each shader. Returns the results, and the status with which to end once they are shown.
    fn map<T: Send>(&self, label: &str, work: impl Fn(&Program) -> T + Sync) -> Result<(Vec<T>, Result)> {
        let inputs = inputs::collect(&self.inputs)?;
        match keep_going(parallel::map(label, &inputs, |input| input.contained(|| Ok(work(&input.program()?))))) {
            (results, Err(error)) if results.is_empty() => Err(error),
            done => Ok(done),
        }
    }
}

/// Runs one.
pub fn run(command: Command) -> Result {
    match command {
        Command::List(args) => list(&args),
        Command::Stats(on) => stats(&on),
        Command::Ablate { on, thorough } => ablate(&on, if thorough { Reach::Matches } else { Reach::Proofs }),
        Command::Graph { on, dot } => graph(&on, dot),
    }
}

fn list(args: &Shared) -> Result {
    let (options, wanted) = args.load()?;
    let rules = options.rules.rules().iter().filter(|rule| options.allows(rule) && wanted(rule));
    let rules: Vec<pages::Listed> = rules.map(Into::into).collect();
    args.show.show(&rules, &pages::list(&rules))
}

fn stats(on: &OnShaders) -> Result {
    let (options, wanted) = on.shared.load()?;
    let (traces, status) = on.map("optimizing", |program| Trace::of(program, &options))?;
    let statistics = Statistics::new(options.rules.rules(), &traces, |rule| options.allows(rule) && wanted(rule));
    on.shared.show.show(&statistics, &pages::statistics(&statistics, &traces, &options.target))?;
    status
}

fn ablate(on: &OnShaders, reach: Reach) -> Result {
    let (options, wanted) = on.shared.load()?;
    let (trials, status) = on.map("leaving rules out", |program| Trials::of(program, &options, reach, &wanted))?;
    let ablation = Ablation::new(options.rules.rules(), &trials, wanted);
    on.shared.show.show(&ablation, &pages::ablation(&ablation, &options.target))?;
    status
}

fn graph(on: &OnShaders, dot: Option<PathBuf>) -> Result {
    let (options, wanted) = on.shared.load()?;
    let (traces, status) = on.map("optimizing", |program| Trace::of(program, &options))?;
    let (relations, show) = (Relations::new(&options, &traces, wanted), &on.shared.show);
    let page = pages::relations(&relations, show.wants_figures());
    show.show_with_dot(&relations, &page, dot.as_deref(), || relations.diagram(usize::MAX))?;
    status
}
