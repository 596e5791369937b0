//! Collections of rules, from the built-in files and from users'.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use rustc_hash::FxHashMap;

use super::part::Part;
use super::{Rule, builtin, parse, reader};
use crate::diagnostic::{Diagnostic, naming, read_text, without_bom};
use crate::ir::OpSet;

/// Rules with distinct names, in the order in which they were read. Cloning is cheap.
#[derive(Clone, Debug, Default)]
pub struct RuleSet {
    /// Whether it is just the built-in rules, which are parsed as they are needed.
    is_builtin: bool,
    /// Its rules, if not.
    listed: Arc<Vec<Rule>>,
}

/// Why rules could not be loaded from a path.
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    /// A file or directory cannot be read.
    #[error(transparent)]
    Read(#[from] std::io::Error),
    /// A directory holds no rule file.
    #[error("{}: there is no .rules file in this directory", .0.display())]
    NoFiles(PathBuf),
    /// A file has a mistake.
    #[error(transparent)]
    Mistake(#[from] Diagnostic),
}

impl RuleSet {
    /// The rules that are compiled in.
    pub fn builtin() -> Self {
        Self { is_builtin: true, ..Self::default() }
    }

    /// The rules.
    pub fn rules(&self) -> &[Rule] {
        static BUILTIN: LazyLock<Vec<Rule>> =
            LazyLock::new(|| builtin::RULES.iter().map(|builtin| builtin.rule().clone()).collect());
        if self.is_builtin { &BUILTIN } else { &self.listed }
    }

    pub(crate) fn len(&self) -> usize {
        if self.is_builtin { builtin::RULES.len() } else { self.listed.len() }
    }

    /// One of the [`rules`](Self::rules), with no need to parse the others.
    pub(crate) fn rule(&self, number: usize) -> &Rule {
        if self.is_builtin { builtin::RULES[number].rule() } else { &self.listed[number] }
    }

    /// Operations without which a rule cannot match, with no need to parse it.
    pub(crate) fn matched_ops(&self, number: usize) -> OpSet {
        if self.is_builtin { builtin::RULES[number].matched_ops } else { self.listed[number].lhs.ops().collect() }
    }

    fn rules_mut(&mut self) -> &mut Vec<Rule> {
        if self.is_builtin {
            *self = Self { is_builtin: false, listed: Arc::new(self.rules().to_vec()) };
        }
        Arc::make_mut(&mut self.listed)
    }

    /// The rule of that name.
    pub fn get(&self, name: &str) -> Option<&Rule> {
        self.rules().iter().find(|rule| rule.name == name)
    }

    /// Adds the rules of a text, and returns them. They are type-checked, but not tested: see
    /// [`screen`](crate::screen). After a mistake, the set is as it was. A built-in rule whose name they take stays, as
    /// `builtin/NAME`.
    pub fn add_text(&mut self, file_name: &str, text: &str) -> Result<&[Rule], Diagnostic> {
        self.add_texts(&[(file_name, text)])
    }

    /// Like [`add_text`](Self::add_text), for a file or for the `.rules` files of a directory.
    pub fn add_path(&mut self, path: &Path) -> Result<&[Rule], LoadError> {
        let paths =
            if path.is_dir() { rule_files(path).map_err(|error| naming(path, &error))? } else { vec![path.into()] };
        if paths.is_empty() {
            return Err(LoadError::NoFiles(path.into()));
        }
        let read = |path: &PathBuf| read_text(path).map(|text| (path.display().to_string(), text));
        Ok(self.add_texts(&paths.iter().map(read).collect::<Result<Vec<_>, _>>()?)?)
    }

    fn add_texts(&mut self, texts: &[(impl AsRef<str>, impl AsRef<str>)]) -> Result<&[Rule], Diagnostic> {
        let mut added = Vec::new();
        let theirs = self.rules().iter().filter(|rule| !rule.is_builtin);
        let mut places: FxHashMap<String, (Arc<str>, usize)> =
            theirs.map(|rule| (rule.name.clone(), (Arc::clone(&rule.file), rule.line))).collect();
        for (name, text) in texts {
            let (name, text) = (name.as_ref(), without_bom(text.as_ref()));
            let rules = read_file(stem(name), text, &mut places);
            added.extend(rules.map_err(|mistake| mistake.in_text(text).in_file(name))?);
        }
        let rules = self.rules_mut();
        // A release may add a rule whose name a user's file already has, and that file must still load.
        for rule in rules.iter_mut().filter(|rule| rule.is_builtin && places.contains_key(&rule.name)) {
            rule.name.insert_str(0, "builtin/");
        }
        let old = rules.len();
        rules.append(&mut added);
        Ok(&rules[old..])
    }

    /// Drops a rule (both ways of a two-way one), or all those of a file, named with or without its directory
    /// and extension. Says whether there was any.
    pub fn disable(&mut self, name: &str) -> bool {
        let (before, is_named) = (self.len(), self.named(name));
        self.retain(|rule| !is_named(rule));
        self.len() < before
    }

    /// A test for the rules that [`disable`](Self::disable) would drop.
    pub(crate) fn named<'a>(&self, name: &'a str) -> impl Fn(&Rule) -> bool + use<'a> {
        let file = if name.ends_with(".rules") { stem(name) } else { name };
        let forward = self.get(name).map(|rule| (Arc::clone(&rule.file), rule.line));
        move |rule| {
            let is_same_form = forward.as_ref().is_some_and(|(file, line)| (file, *line) == (&rule.file, rule.line));
            rule.name == name || *rule.file == *file || (is_same_form && rule.name.strip_suffix("-rev") == Some(name))
        }
    }

    /// Keeps only the rules that `wanted` holds for.
    pub fn retain(&mut self, wanted: impl Fn(&Rule) -> bool) {
        if !self.rules().iter().all(&wanted) {
            self.rules_mut().retain(wanted);
        }
    }
}

/// The rules of one file. `places` has the file and the line of each name so far.
fn read_file(
    file: &str,
    text: &str,
    places: &mut FxHashMap<String, (Arc<str>, usize)>,
) -> Result<Vec<Rule>, reader::Mistake> {
    let (file, items) = (Arc::from(file), reader::read(text)?);
    let (mut rules, mut line, mut counted) = (Vec::new(), 1, 0);
    for form in Part::all(text, &items) {
        line += text[counted..form.span().start].matches('\n').count();
        counted = form.span().start;
        for rule in parse::rules(form, &file, line)? {
            if let Some((file, line)) = places.insert(rule.name.clone(), (Arc::clone(&file), line)) {
                let message = format!("duplicate name: `{}` is already a rule, on line {line} of {file}", rule.name);
                return form.list()[1].wrong(message);
            }
            rules.push(rule);
        }
    }
    Ok(rules)
}

pub(super) fn stem(file_name: &str) -> &str {
    Path::new(file_name).file_stem().and_then(|stem| stem.to_str()).unwrap_or(file_name)
}

fn rule_files(directory: &Path) -> std::io::Result<Vec<PathBuf>> {
    let mut paths: Vec<PathBuf> =
        directory.read_dir()?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<_>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "rules"));
    paths.sort();
    Ok(paths)
}
