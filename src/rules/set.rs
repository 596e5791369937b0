//! Collections of rules, from the built-in files and from users'.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use rustc_hash::FxHashMap;

use super::part::Part;
use super::reader::{self, Item};
use super::{Rule, Typing, parse};
use crate::diagnostic::{Diagnostic, naming, read_text, without_bom};

/// A file's name, text and items.
type File<'a> = (&'a str, &'a str, &'a [Item]);

/// The files in `rules/`, sorted by name.
static BUILTIN_FILES: &[File<'_>] = include!(concat!(env!("OUT_DIR"), "/rule_files.rs"));

/// Rules with distinct names, in the order in which they were read. Cloning is cheap.
#[derive(Clone, Debug, Default)]
pub struct RuleSet {
    rules: Arc<Vec<Rule>>,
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
        static BUILTIN: LazyLock<RuleSet> = LazyLock::new(|| {
            let mut set = RuleSet::default();
            set.add_files(BUILTIN_FILES, Typing::trusting)
                .unwrap_or_else(|mistake| panic!("a built-in rule is wrong: {mistake}"));
            set
        });
        BUILTIN.clone()
    }

    /// The rules.
    pub fn rules(&self) -> &[Rule] {
        &self.rules
    }

    /// The rule of that name.
    pub fn get(&self, name: &str) -> Option<&Rule> {
        self.rules.iter().find(|rule| rule.name == name)
    }

    /// Adds the rules of a text, and returns them. They are type-checked, but not tested: see
    /// [`check`](crate::check). After a mistake, the set is as it was.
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
        let texts = texts.iter().map(|(name, text)| (name.as_ref(), without_bom(text.as_ref())));
        let read =
            texts.clone().map(|(name, text)| reader::read(text).map_err(|mistake| mistake.in_text(text).in_file(name)));
        let items: Vec<Vec<Item>> = read.collect::<Result<_, _>>()?;
        self.add_files(
            &texts.zip(&items).map(|((name, text), items)| (name, text, &items[..])).collect::<Vec<_>>(),
            Typing::default,
        )
    }

    fn add_files(&mut self, files: &[File<'_>], typing: fn() -> Typing) -> Result<&[Rule], Diagnostic> {
        let forms = files.iter().map(|&(_, text, items)| Part::all(text, items).count()).sum();
        let (mut added, mut places) = (Vec::with_capacity(forms), Vec::with_capacity(forms));
        for &(name, text, items) in files {
            let (file, mut line, mut counted) = (Arc::from(stem(name)), 1, 0);
            for form in Part::all(text, items) {
                let passed = &text.as_bytes()[std::mem::replace(&mut counted, form.span().start)..counted];
                line += passed.iter().filter(|&&byte| byte == b'\n').count();
                let (forward, reverse) =
                    parse::rule(form, &file, line, typing()).map_err(|mistake| mistake.in_text(text).in_file(name))?;
                added.push(forward);
                added.extend(reverse);
                places.resize(added.len(), (name, text, form));
            }
        }
        let mut by_name: FxHashMap<&str, &Rule> = self.rules.iter().map(|rule| (&*rule.name, rule)).collect();
        by_name.reserve(added.len());
        for (rule, (file_name, text, form)) in added.iter().zip(places) {
            if let Some(Rule { name, file, line, .. }) = by_name.insert(&rule.name, rule) {
                let message = format!("duplicate name: `{name}` is already a rule, on line {line} of {file}");
                return Err(Diagnostic::new(message, text, form.list()[1].span()).in_file(file_name));
            }
        }
        let (old, rules) = (self.rules.len(), Arc::make_mut(&mut self.rules));
        if old == 0 {
            *rules = added
        } else {
            rules.append(&mut added)
        }
        Ok(&rules[old..])
    }

    /// Drops a rule (both ways of a two-way one), or all those of a file, named with or without its directory
    /// and extension. Says whether there was any.
    pub fn disable(&mut self, name: &str) -> bool {
        let file = if name.ends_with(".rules") { stem(name) } else { name };
        let forward = self.get(name).map(|rule| (Arc::clone(&rule.file), rule.line, format!("{name}-rev")));
        let before = self.rules.len();
        self.retain(|rule| {
            let is_reverse =
                |(file, line, name): &(_, _, _)| (&rule.file, &rule.line, &rule.name) == (file, line, name);
            rule.name != name && *rule.file != *file && !forward.as_ref().is_some_and(is_reverse)
        });
        self.rules.len() < before
    }

    /// Keeps only the rules that `wanted` holds for.
    pub fn retain(&mut self, wanted: impl Fn(&Rule) -> bool) {
        if !self.rules.iter().all(&wanted) {
            Arc::make_mut(&mut self.rules).retain(wanted);
        }
    }
}

fn stem(file_name: &str) -> &str {
    Path::new(file_name).file_stem().and_then(|stem| stem.to_str()).unwrap_or(file_name)
}

fn rule_files(directory: &Path) -> std::io::Result<Vec<PathBuf>> {
    let mut paths: Vec<PathBuf> =
        directory.read_dir()?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<_>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "rules"));
    paths.sort();
    Ok(paths)
}
