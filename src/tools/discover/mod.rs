//! Finding new rules in real shaders.
//!
//! ```text
//! harvest     the small expressions that the present rules leave, and those that they make on their way
//! search      a cheaper term with the same results on sample inputs, which the optimizer does not reach
//! shrink      to the part of the two that matters
//! generalize  constants and sizes, under the weakest guard and the fewest freedoms
//! prove       with the checker; and see that the optimizer gains by the rule
//! rank        by count times saving
//! ```
//!
//! Small expressions come first, and one in which a new rule already fires is passed over.

mod census;
mod cover;
mod example;
mod formulas;
mod generalize;
mod guards;
mod midway;
mod price;
#[cfg(feature = "vulkan")]
mod probe;
mod range;
mod samples;
mod search;
mod shrink;
pub(crate) mod term;
pub(crate) mod text;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use indicatif::ProgressBar;
use ordered_float::OrderedFloat;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

pub use census::Census;
pub(crate) use census::{Site, Tally};
pub use example::Example;
pub(crate) use generalize::Generalizer;
pub(crate) use price::LEAST_SAVING;
#[cfg(feature = "vulkan")]
pub use probe::COPIES;

use crate::ir::Freedoms;
use crate::pipeline::Options;
use crate::rules::{Rule, RuleSet};
use crate::tools::check::{self, Verdict};
use census::Sites;
use shrink::Equation;
use term::Term;

/// Finds are generalized this many at a time. A larger batch keeps more cores busy, and repeats more work.
const BATCH: usize = 16;
/// An equation is given up once it has failed with this many choices of its constants.
const MAX_ATTEMPTS: usize = 3;

/// How hard to look.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// How many expressions of each size are searched, the most widespread first.
    pub expressions: usize,
    /// Expressions that occur fewer times are passed over.
    pub least_count: usize,
    /// How each rule is checked. If z3 is asked, only proved rules are kept. Its seed is that of all samples.
    pub check: check::Settings,
}

/// A new rule.
#[derive(Clone, Debug)]
pub struct Discovery {
    /// With the fewest freedoms that it needs.
    pub rule: Rule,
    /// What the checker found.
    pub verdict: Verdict,
    /// In how many places of the results it saves something. With none, it simplifies only what other rules make.
    pub count: usize,
    /// The shaders that have them, by their place in the census.
    pub shaders: BTreeSet<u32>,
    /// The sum of what each place saves, in additions.
    pub saving: f64,
    /// The expression in which it was found.
    pub example: Example,
}

/// A cheaper form of a site, not yet a rule.
struct Find<'a> {
    site: &'a Site,
    tally: &'a Tally,
    result: Term,
    equation: Equation,
}

/// The rules that `options` lacks for the expressions of a census, the greatest saving first.
pub fn discover(census: &Census, options: &Options, settings: &Settings, progress: &ProgressBar) -> Vec<Discovery> {
    let (mut options, mut found) = (options.clone(), Vec::<Discovery>::new());
    let mut attempts: FxHashMap<([Term; 2], Freedoms), usize> = FxHashMap::default();
    let mut by_size = most_widespread(&census.sites, settings);
    for (size, sites) in most_widespread(&census.midway, settings) {
        by_size
            .entry(size)
            .or_default()
            .extend(sites.into_iter().filter(|(site, _)| !census.sites.contains_key(*site)));
    }
    for (size, sites) in by_size {
        restart(progress, format!("searching among {size} operations"), sites.len());
        let open = sites.into_par_iter().inspect(|_| progress.inc(1)).filter(|(site, _)| is_open(site, &found));
        let finds: Vec<Find<'_>> = open.flat_map_iter(|(site, tally)| finds(site, tally, &options, settings)).collect();
        restart(progress, format!("proving rules of {size} operations"), finds.len());
        for batch in finds.chunks(BATCH) {
            let mut is_fresh = |find: &&Find<'_>| {
                let sides = [&find.equation.left, &find.equation.right].map(Term::blind);
                let count = attempts.entry((sides, find.site.granted)).or_default();
                *count += 1;
                *count <= MAX_ATTEMPTS
            };
            let fresh: Vec<&Find<'_>> =
                batch.iter().filter(|find| is_open(find.site, &found) && is_fresh(find)).collect();
            let new: Vec<Discovery> =
                fresh.into_par_iter().filter_map(|find| as_rule(find, &options, settings)).collect();
            for mut discovery in new {
                if is_open(&discovery.example.site, &found) {
                    discovery.rule.name = free_name(&discovery.rule, &options.rules);
                    options = with_rule(&options, &discovery.rule);
                    found.push(discovery);
                }
            }
            progress.inc(batch.len() as u64);
        }
    }
    restart(progress, "counting", found.len());
    found.par_iter_mut().inspect(|_| progress.inc(1)).for_each(|discovery| count(discovery, census, &options));
    found.sort_by_key(|discovery| Reverse(OrderedFloat(discovery.saving)));
    found
}

pub(crate) fn restart(progress: &ProgressBar, label: impl Into<String>, steps: usize) {
    progress.reset();
    progress.set_message(label.into());
    progress.set_length(steps as u64);
}

/// The sites to search, by size. One that is rare only for its constants or ranges ranks with the others of its shape.
fn most_widespread<'a>(sites: &'a Sites, settings: &Settings) -> BTreeMap<usize, Vec<(&'a Site, &'a Tally)>> {
    let weight =
        |tally: &Tally| tally.shaders.len() as f64 * (1.0 + (tally.count as f64 / tally.shaders.len() as f64).ln());
    let mut sites: Vec<_> = sites.iter().filter(|(_, tally)| tally.count >= settings.least_count).collect();
    sites.sort_by_cached_key(|(_, tally)| Reverse(OrderedFloat(weight(tally))));
    let mut shapes: FxHashMap<Term, Vec<usize>> = FxHashMap::default();
    sites.iter().enumerate().for_each(|(index, (site, _))| shapes.entry(site.term.blind()).or_default().push(index));
    let mut ranks = vec![0.0; sites.len()];
    for members in shapes.values() {
        let total: f64 = members.iter().map(|&index| weight(sites[index].1)).sum();
        members.iter().zip(1..).for_each(|(&index, place)| ranks[index] = total / f64::from(place).powi(3));
    }
    let mut ranked: Vec<_> = sites.into_iter().zip(ranks).collect();
    ranked.sort_by_key(|&(_, rank)| Reverse(OrderedFloat(rank)));
    let mut by_size: BTreeMap<usize, Vec<_>> = BTreeMap::new();
    for (site, _) in ranked {
        let same_size = by_size.entry(site.0.term.operations().max(1)).or_default();
        same_size.extend((same_size.len() < settings.expressions).then_some(site));
    }
    by_size
}

fn is_open(site: &Site, found: &[Discovery]) -> bool {
    !found.iter().any(|discovery| cover::fires_in(&discovery.rule, site))
}

/// The cheaper forms of a site that the present rules do not reach.
fn finds<'a>(site: &'a Site, tally: &'a Tally, options: &Options, settings: &Settings) -> Vec<Find<'a>> {
    let (seed, model) = (settings.check.seed, options.target.model(site.stage));
    let terms = search::cheaper_terms(site, model, seed);
    let present = std::cell::LazyCell::new(|| site.optimized_cost(&site.term, options));
    let find = |term: Term| {
        let result = formulas::folded(&term);
        (site.optimized_cost(&result, options) <= *present - LEAST_SAVING).then(|| {
            let equation =
                Equation { left: site.term.clone(), right: term, ranges: site.ranges.to_vec() }.shrunk(model, seed);
            Find {
                site,
                tally,
                result,
                equation: Equation { right: formulas::folded(&equation.right).sorted(), ..equation },
            }
        })
    };
    terms.into_iter().filter_map(find).collect()
}

/// The widest rule for a find, if it is sound and the optimizer gains by it.
fn as_rule(find: &Find<'_>, options: &Options, settings: &Settings) -> Option<Discovery> {
    let (Find { site, tally, equation, .. }, seed) = (find, settings.check.seed);
    let mut generalizer = Generalizer::with_guards(&equation.ranges, seed);
    let rules = generalizer.generalize(&equation.left, &equation.right, site.granted)?;
    let mut rules = Vec::from(rules.map(|rule| Rule { name: free_name(&rule, &options.rules), ..rule }));
    // z3 may run out of time at 64 bits, or know too little of IEEE powers, and still prove a narrower claim.
    rules.dedup();
    let has_floats = equation.left.parts().any(|part| part.ty().is_float());
    if has_floats && (site.granted - rules[0].needs).contains(Freedoms::REASSOC) {
        rules.push(Rule { needs: rules[0].needs | Freedoms::REASSOC, ..rules[0].clone() });
    }
    let [with, without] = [&with_rule(options, &rules[0]), options].map(|it| site.optimized_cost(&site.term, it));
    if with > without - LEAST_SAVING {
        return None;
    }
    let is_sound = if settings.check.proof_time.is_some() { Verdict::is_proved } else { Verdict::passes };
    let mut checked = rules.into_iter().map(|rule| (check::check(&rule, &settings.check).verdict, rule));
    let (verdict, rule) = checked.find(|(verdict, _)| is_sound(verdict))?;
    let (shared, model) = (site.shared_parts(), options.target.model(site.stage));
    let each = price::of_term(&site.term, &shared, model) - price::of_term(&find.result, &shared, model);
    Some(Discovery {
        rule,
        verdict,
        count: tally.count,
        shaders: tally.shaders.iter().copied().collect(),
        saving: each * tally.count as f64,
        example: Example { site: Site::clone(site), result: find.result.clone() },
    })
}

fn with_rule(options: &Options, rule: &Rule) -> Options {
    let mut rules = RuleSet::clone(&options.rules);
    rules.add_text("discovered", &rule.to_string()).expect("a rule with a free name reads back as it is printed");
    Options { rules: Arc::new(rules), ..options.clone() }
}

/// A name such as `fmul-of-fsqrt`, from the first operations of the left side, that no rule has yet.
fn free_name(rule: &Rule, rules: &RuleSet) -> String {
    let stem = rule.lhs.ops().take(2).map(|op| op.name().replace('_', "-")).collect::<Vec<_>>().join("-of-");
    let mut names = (1..).map(|number| if number == 1 { stem.clone() } else { format!("{stem}-{number}") });
    names.find(|name| rules.get(name).is_none()).unwrap_or(stem.clone())
}

/// Counts all places at which a rule saves something alone. One that pays only by what surrounds it keeps the count of
/// its example, if a result has that.
fn count(discovery: &mut Discovery, census: &Census, options: &Options) {
    let (mut count, mut saving, mut shaders) = (0, 0.0, BTreeSet::new());
    for (site, tally) in &census.sites {
        let each = cover::saving(&discovery.rule, site, options.target.model(site.stage));
        if let Some(each) = each.filter(|&each| each >= LEAST_SAVING) {
            (count, saving) = (count + tally.count, saving + each * tally.count as f64);
            shaders.extend(&tally.shaders);
        }
    }
    if count >= discovery.count || !census.sites.contains_key(&discovery.example.site) {
        (discovery.count, discovery.saving, discovery.shaders) = (count, saving, shaders);
    }
}
