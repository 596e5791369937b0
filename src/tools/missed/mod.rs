//! Working with Mesa's algebraic rules: finding those that it lacks, and reading those that it has.
//!
//! [`find`] takes a [`Census`] of finished NIR, optimizes each frequent expression alone, smallest first, and
//! turns what improves into checked rules.
//!
//! ```
//! use eggshade::internals::tools::missed::{Census, find};
//!
//! let options = eggshade::Options::default();
//! let program = eggshade::internals::front::nir::parse("%1 = fsqrt %a\n%2 = fsqrt %b\n%3 = fmax %1, %2")?;
//! let census = Census::of(&program.shader, &options.target);
//! let patterns = find(&census, &options, 1, &indicatif::ProgressBar::hidden());
//! assert!(patterns[0].forms[0].algebraic.ends_with("('fsqrt', ('fmax', a, b))),"));
//! # Ok::<(), eggshade::internals::diagnostic::Diagnostic>(())
//! ```

mod algebraic;
mod family;
mod import;
mod improve;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use indexmap::map::Entry;
use indicatif::ProgressBar;
use ordered_float::OrderedFloat;
use rayon::prelude::*;
use rustc_hash::FxHashSet;

pub use crate::tools::discover::Census;
pub use import::{Imported, Importer};

use crate::pipeline::Options;
use crate::rules::Rule;
use crate::tools::check::{Settings, Verdict, check};
use crate::tools::discover::term::{self, Term};
use crate::tools::discover::{Example, Generalizer, Site, Tally, restart, text};
use improve::{Improvement, Improver};

/// The most frequent expressions that are optimized, of each size. The rest are too rare to rank.
const MAX_SITES_PER_SIZE: usize = 4000;
/// The most frequent expressions of a pattern that are made into rules.
const MAX_FORMS: usize = 4;

/// One thing that the driver misses, in all its widths and mirror images, and with any constants.
#[derive(Clone, Debug)]
pub struct Missed {
    /// How often it occurs.
    pub count: usize,
    /// The shaders that have it, by their place in the census.
    pub shaders: BTreeSet<u32>,
    /// The sum of what each occurrence saves, under the cost model's objective.
    pub saving: f64,
    /// Its most frequent forms, at least one.
    pub forms: Vec<Form>,
}

/// A rule that passed the checker.
#[derive(Clone, Debug)]
pub struct Form {
    /// With the fewest freedoms that it needs.
    pub rule: Rule,
    /// The same as a line for `nir_opt_algebraic.py`.
    pub algebraic: String,
    /// What the checker found.
    pub verdict: Verdict,
    /// The expression in which it was found.
    pub example: Example,
}

type Member<'a> = (&'a Site, &'a Tally, Improvement);

/// The patterns whose expressions each occur `least_count` times or more, the greatest saving first.
pub fn find(census: &Census, options: &Options, least_count: usize, progress: &ProgressBar) -> Vec<Missed> {
    let mut families: IndexMap<[String; 2], Vec<Member>> = IndexMap::new();
    for member in improvable(census, options, least_count, progress) {
        families.entry([&member.0.term, &member.2.term].map(family::outline)).or_default().push(member);
    }
    restart(progress, "checking", families.len());
    let families: Vec<Vec<Member>> = families.into_values().collect();
    let checked = families.into_par_iter().with_max_len(1).map(pattern).inspect(|_| progress.inc(1));
    let mut patterns = merged(checked.flatten().collect());
    patterns.sort_by_key(|pattern| Reverse(OrderedFloat(pattern.saving)));
    for (pattern, rank) in patterns.iter_mut().zip(1..) {
        for (form, letter) in pattern.forms.iter_mut().zip('a'..) {
            form.rule.name = if letter == 'a' { format!("missed-{rank}") } else { format!("missed-{rank}{letter}") };
        }
    }
    patterns
}

/// Families that differ in which operands are constants can come to one rule.
fn merged(patterns: Vec<Missed>) -> Vec<Missed> {
    let mut by_rule: IndexMap<[String; 2], Missed> = IndexMap::new();
    for pattern in patterns {
        let rule = &pattern.forms[0].rule;
        match by_rule.entry([&rule.lhs, &rule.rhs].map(|side| rule.spell(side))) {
            Entry::Vacant(entry) => _ = entry.insert(pattern),
            Entry::Occupied(entry) => {
                let first = entry.into_mut();
                first.count += pattern.count;
                first.saving += pattern.saving;
                first.shaders.extend(pattern.shaders);
                let is_new = |form: &Form| first.forms.iter().all(|known| known.rule != form.rule);
                let new: Vec<Form> = pattern.forms.into_iter().filter(is_new).collect();
                first.forms.extend(new);
                first.forms.truncate(MAX_FORMS);
            }
        }
    }
    by_rule.into_values().collect()
}

/// The expressions that improve, and that contain no smaller one which does.
fn improvable<'a>(
    census: &'a Census,
    options: &Options,
    least_count: usize,
    progress: &ProgressBar,
) -> Vec<Member<'a>> {
    let mut by_size: BTreeMap<usize, Vec<(&Site, &Tally)>> = BTreeMap::new();
    for (site, tally) in census.sites.iter().filter(|(_, tally)| tally.count >= least_count) {
        by_size.entry(site.term.size()).or_default().push((site, tally));
    }
    for sites in by_size.values_mut() {
        sites.sort_by_key(|(_, tally)| Reverse(tally.count));
        sites.truncate(MAX_SITES_PER_SIZE);
    }
    restart(progress, "optimizing", by_size.values().map(Vec::len).sum());
    let improver = Improver::new(options, &census.ops);
    let (mut members, mut explained) = (Vec::new(), FxHashSet::<&Term>::default());
    for sites in by_size.into_values() {
        let tried = sites.into_par_iter().inspect(|_| progress.inc(1));
        let new = tried.filter(|(site, _)| !contains_any(&site.term, &explained));
        let found: Vec<Member> = new.filter_map(|(site, tally)| Some((site, tally, improver.improve(site)?))).collect();
        explained.extend(found.iter().map(|member| &member.0.term));
        members.extend(found);
    }
    members
}

/// Whether one of `terms` is a part of `term`, however much is cut from around it.
fn contains_any(term: &Term, terms: &FxHashSet<&Term>) -> bool {
    let (mut pending, mut seen) = (term.smaller(), FxHashSet::default());
    while let Some(part) = pending.pop() {
        if terms.contains(&part) {
            return true;
        } else if !seen.contains(&part) {
            pending.extend(part.smaller());
            seen.insert(part);
        }
    }
    false
}

/// A family as a pattern, unless the checker refutes all the forms that it is shown.
fn pattern(mut members: Vec<Member>) -> Option<Missed> {
    members.sort_by_key(|(_, tally, _)| Reverse(tally.count));
    let (mut forms, mut generalizer) = (Vec::<Form>::new(), Generalizer::default());
    for (site, _, improvement) in members.iter().take(MAX_FORMS) {
        let Some([rule, _]) = generalizer.generalize(&site.term, &improvement.term, site.granted) else { continue };
        if forms.iter().all(|form| form.rule != rule) {
            let verdict = check(&rule, &Settings { find_unneeded: false, ..Settings::PROOFS }).verdict;
            let example = Example { site: Site::clone(site), result: improvement.term.clone() };
            forms.extend(verdict.passes().then(|| Form { algebraic: algebraic::line(&rule), rule, verdict, example }));
        }
    }
    (!forms.is_empty()).then(|| Missed {
        count: members.iter().map(|(_, tally, _)| tally.count).sum(),
        shaders: members.iter().flat_map(|(_, tally, _)| &tally.shaders).copied().collect(),
        saving: members.iter().map(|(_, tally, improvement)| tally.count as f64 * improvement.saving).sum(),
        forms,
    })
}
