//! The optimizer's flags, which several commands share.

use std::path::PathBuf;
use std::sync::Arc;

use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::{Error, Result};
use crate::diagnostic::read_text;
use crate::ir::Stage;
use crate::passes::undef::{Hashes, Policy};
use crate::{Effort, FloatMode, Options, Pass, RuleSet, Target, target};

/// The optimizer's flags. Take them with `#[command(flatten)]`.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Optimizer")]
pub struct OptimizerArgs {
    /// The GPU to optimize for: a name that `eggshade targets` lists, or the path of a cost model
    #[arg(long, value_name = "T", default_value = "generic")]
    pub target: String,

    /// How long to look for a cheaper program
    #[arg(long, default_value = "normal")]
    pub effort: Effort,

    /// Which float freedoms to use
    #[arg(long, value_name = "MODE", default_value = "default")]
    pub float: FloatMode,

    /// What an undef becomes [default: zero for SPIR-V and WGSL, cheapest for NIR and expressions]
    #[arg(long, value_name = "POLICY")]
    #[arg(value_parser = PossibleValuesParser::new(Policy::ALL.map(Policy::name)).try_map(|name| name.parse::<Policy>()))]
    pub undef: Option<Policy>,

    /// A file with the hashes of shaders whose undefs must never become NaN
    #[arg(long, value_name = "HASHES_FILE")]
    pub no_nan_for: Option<PathBuf>,

    /// Add the rules in a file or directory, once they pass the seeded tests
    #[arg(long, value_name = "PATH")]
    pub rules: Vec<PathBuf>,

    /// Switch off a rule, a rule file or a pass
    #[arg(long, value_name = "NAME", value_delimiter = ',', long_help = disable_help())]
    pub disable: Vec<String>,
}

fn disable_help() -> String {
    format!("Switch off a rule, a rule file or a pass. The passes are {}", Pass::ALL.map(Pass::name).join(", "))
}

impl OptimizerArgs {
    /// Loads what the flags name. Users' rules are tested here, before they touch a shader.
    pub fn options(&self) -> Result<Options> {
        let target = load_target(&self.target)?;
        let (rules, disabled) = self.rules_and_passes()?;
        target.check_lowerings(&rules)?;
        let mut options = Options::new(target, rules);
        if let Some(path) = &self.no_nan_for {
            let hashes = Hashes::parse(&read_text(path)?).map_err(|error| error.in_file(path.display().to_string()))?;
            options.no_nan_for = Arc::new(hashes);
        }
        Ok(Options { effort: self.effort, float: self.float, undef: self.undef, disabled, ..options })
    }

    /// The rules that stay on, and the passes that are off.
    fn rules_and_passes(&self) -> Result<(RuleSet, Vec<Pass>)> {
        let (mut all, mut added) = (RuleSet::builtin(), Vec::new());
        for path in &self.rules {
            added.extend_from_slice(all.add_path(path)?);
        }
        crate::rules::upgrade_hints(&added)
            .iter()
            .for_each(|hint| super::output::note(format_args!("warning: {hint}")));
        let (mut rules, mut passes) = (all.clone(), Vec::new());
        for name in &self.disable {
            let pass = Pass::ALL.into_iter().find(|pass| pass.name() == name);
            passes.extend(pass);
            // A rule is still a known name after its file has gone.
            if pass.is_none() && !rules.disable(name) && !all.clone().disable(name) {
                let nearest = nearest_name(name, &all, &Pass::ALL);
                let mistake = format!("--disable: no rule, rule file or pass is named `{name}`");
                return Err(Error::usage(format!("{mistake}; the nearest is `{nearest}`")));
            }
        }
        added.retain(|rule| rules.get(&rule.name).is_some());
        super::check::screen(&added)?;
        Ok((rules, passes))
    }
}

/// The target that `--target` names.
pub fn load_target(name_or_path: &str) -> Result<Target> {
    Target::load(name_or_path).map_err(|error| match error {
        target::Error::Unknown(_) => Error::usage(error),
        _ => Error::failed(error),
    })
}

/// The name of a rule, a rule file or a pass that is most like `name`.
pub fn nearest_name<'a>(name: &str, rules: &'a RuleSet, passes: &[Pass]) -> &'a str {
    let names = rules.rules().iter().flat_map(|rule| [&*rule.name, &*rule.file]);
    let names = names.chain(passes.iter().map(|pass| pass.name()));
    names.min_by_key(|known| strsim::damerau_levenshtein(known, name)).unwrap_or_default()
}

/// What `--stage` takes, for an expression.
#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum StageName {
    Vertex,
    Fragment,
    Compute,
}

impl From<StageName> for Stage {
    fn from(name: StageName) -> Self {
        match name {
            StageName::Vertex => Self::Vertex,
            StageName::Fragment => Self::Fragment,
            StageName::Compute => Self::Compute,
        }
    }
}
