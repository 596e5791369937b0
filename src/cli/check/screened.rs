//! Testing the rules of `--rules`, and remembering those that passed.
//!
//! The user's cache has a list for each name of a rule file: this program's version and age, then the text of each
//! rule that passed. A rule on that list is not tested again. Without a cache, every rule is tested on every call.

use std::collections::HashSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::PathBuf;
use std::{env, fs};

use rayon::prelude::*;

use crate::cli::output;
use crate::rules::Rule;
use crate::tools::check::{self, Rejected};

/// Like [`check::screen`], for rules that have not passed before.
pub fn screen(rules: &[Rule]) -> Result<(), Rejected> {
    rules.chunk_by(|a, b| a.file == b.file).try_for_each(screen_file)
}

fn screen_file(rules: &[Rule]) -> Result<(), Rejected> {
    let (path, stamp) = (list_of(&rules[0].file), stamp());
    let list = path.as_ref().and_then(|path| fs::read_to_string(path).ok()).unwrap_or_default();
    let passed: HashSet<&str> = list.strip_prefix(&stamp).unwrap_or_default().lines().collect();
    let new: Vec<&Rule> = rules.iter().filter(|rule| !passed.contains(&*rule.to_string())).collect();
    if new.is_empty() {
        return Ok(());
    }
    if let Some(rejected) = new.par_iter().find_map_first(|&rule| check::screen(std::slice::from_ref(rule)).err()) {
        return Err(rejected);
    }
    // A list that cannot be kept only costs time.
    if let Some(path) = path.filter(|path| path.parent().is_some_and(|parent| fs::create_dir_all(parent).is_ok())) {
        output::write(&path, stamp + &rules.iter().map(|rule| format!("{rule}\n")).collect::<String>()).ok();
    }
    Ok(())
}

/// Another build may have other tests.
fn stamp() -> String {
    let built = env::current_exe().and_then(fs::metadata).and_then(|metadata| metadata.modified());
    format!("; passed the tests of eggshade {}, {:?}\n", env!("CARGO_PKG_VERSION"), built.ok())
}

fn list_of(file: &str) -> Option<PathBuf> {
    let named = ["XDG_CACHE_HOME", "LOCALAPPDATA"].into_iter().filter_map(env::var_os).map(PathBuf::from);
    let cache = named.chain(env::home_dir().map(|home| home.join(".cache"))).find(|path| path.is_absolute())?;
    let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(file);
    Some(cache.join("eggshade").join(format!("screened-{hash:016x}")))
}
