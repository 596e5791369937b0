//! Finding a model by name or path, and following its `extends`.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use super::file::ModelFile;
use super::layer::flatten;
use super::{CostKey, Objective, Target};
use crate::diagnostic::{Diagnostic, read_text, without_bom};
use crate::ir::Op;

macro_rules! built_in {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("../../cost-models/", $name, ".toml")))),*] };
}

const BUILT_IN: &[(&str, &str)] =
    built_in!("generic" "hsw" "skl" "icl" "vega" "rdna2" "rdna3" "ampere" "adreno" "apple" "valhall" "etnaviv");

/// Why a cost model could not be loaded.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It is neither built in nor a file.
    #[error("no cost model `{0}`: give the path of a model file, or one of {names}", names = built_in_list())]
    Unknown(String),
    /// Its file cannot be read.
    #[error("cannot read the cost model {0}")]
    Unreadable(std::io::Error),
    /// It lacks an operation that no rule spells in another way.
    #[error(
        "the cost model `{model}` lacks `{op}`, and no `:lowering` rule spells that with what it has: give it a price instead, or add such a rule"
    )]
    NotLowered {
        /// The model's name.
        model: String,
        /// The operation.
        op: Op,
    },
    /// Its text is wrong.
    #[error(transparent)]
    Invalid(#[from] Diagnostic),
}

fn built_in_list() -> String {
    Target::builtin_names().collect::<Vec<_>>().join(", ")
}

impl Target {
    /// The names of the models that are compiled in. The first is the default.
    pub fn builtin_names() -> impl Iterator<Item = &'static str> {
        BUILT_IN.iter().map(|model| model.0)
    }

    /// A model that is compiled in.
    pub fn builtin(name: &str) -> Option<Target> {
        Source::built_in(name).map(|source| source.load().expect("the built-in models are valid"))
    }

    /// A built-in model by its name, or else a model file by its path.
    pub fn load(name_or_path: &str) -> Result<Target, Error> {
        Source::find(name_or_path, Path::new(""))?.load()
    }

    /// A model from its text. A file that it extends is looked for in the working directory.
    pub fn parse(name: &str, text: &str) -> Result<Target, Error> {
        Source { path: name.into(), identity: None, text: without_bom(text).into() }.load()
    }
}

impl Default for Target {
    /// The `generic` model.
    fn default() -> Self {
        Self::builtin(BUILT_IN[0].0).expect("it is in the list")
    }
}

/// What every model extends.
fn defaults() -> ModelFile {
    ModelFile::parse(include_str!("defaults.toml")).expect("the defaults are valid")
}

/// The prices that the defaults list, so that a table's fallback does not give them.
pub(super) fn default_prices() -> Vec<(Objective, CostKey)> {
    let tables = Objective::ALL.into_iter().zip(defaults().all_stages.tables);
    tables.flat_map(|(objective, table)| table.prices.into_iter().map(move |(key, _)| (objective, key))).collect()
}

/// A model's text, and where it came from.
struct Source<'t> {
    /// As the user wrote it, for messages.
    path: PathBuf,
    /// The same for every way to spell one file.
    identity: Option<PathBuf>,
    text: Cow<'t, str>,
}

impl Source<'_> {
    fn built_in(name: &str) -> Option<Self> {
        let &(name, text) = BUILT_IN.iter().find(|model| model.0 == name)?;
        Some(Self { path: name.into(), identity: None, text: text.into() })
    }

    fn find(name: &str, directory: &Path) -> Result<Self, Error> {
        if let Some(source) = Self::built_in(name) {
            return Ok(source);
        }
        let path = directory.join(name);
        match read_text(&path) {
            Ok(text) => Ok(Self { identity: path.canonicalize().ok(), path, text: text.into() }),
            Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => Err(Error::Unknown(name.into())),
            Err(cause) => Err(Error::Unreadable(cause)),
        }
    }

    fn load(self) -> Result<Target, Error> {
        let name = self.path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let mut files = self.with_ancestors()?;
        files.push(defaults());
        let description = files[0].description.take().unwrap_or_default();
        let [vertex, fragment, compute] = std::array::from_fn(|stage| {
            flatten(&files.iter().rev().flat_map(|file| [&file.all_stages, &file.stages[stage]]).collect::<Vec<_>>())
        });
        Ok(Target { name, description, vertex, fragment, compute })
    }

    /// This file, then the one that it extends, and so on.
    fn with_ancestors(mut self) -> Result<Vec<ModelFile>, Diagnostic> {
        let (mut files, mut seen) = (Vec::new(), Vec::new());
        loop {
            let in_file = |diagnostic: Diagnostic| diagnostic.in_file(self.path.display().to_string());
            let mut file = ModelFile::parse(&self.text).map_err(in_file)?;
            let extends = file.extends.take();
            files.push(file);
            let Some(extends) = extends else { return Ok(files) };
            let refuse = |message: String| in_file(Diagnostic::new(message, &self.text, extends.span()));
            let directory = self.path.parent().unwrap_or(Path::new(""));
            let parent = Self::find(extends.get_ref(), directory).map_err(|error| refuse(error.to_string()))?;
            seen.extend(self.identity.clone());
            if parent.identity.as_ref().is_some_and(|identity| seen.contains(identity)) {
                return Err(refuse(format!("`{}` extends itself through this line", extends.get_ref())));
            }
            self = parent;
        }
    }
}
