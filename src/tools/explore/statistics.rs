//! What each rule did over many shaders.

use serde::Serialize;

use super::trace::{Trace, Usage};
use super::watch::Cost;
use crate::rules::Rule;

/// One rule that adds as many nodes as the input has takes a large part of any budget.
const BLOW_UP: f64 = 1.0;

/// What each rule did over many shaders.
#[derive(Clone, Debug, Serialize)]
pub struct Statistics {
    /// How many shaders there were.
    pub shaders: usize,
    /// Their cost before.
    pub before: Cost,
    /// Their cost after.
    pub after: Cost,
    /// The rules, those that helped the most shaders first.
    pub rules: Vec<RuleStatistics>,
}

/// What one rule did.
#[derive(Clone, Debug, Serialize)]
pub struct RuleStatistics {
    /// Its name.
    pub rule: String,
    /// Its file.
    pub file: String,
    /// How often its left side and guard held.
    pub matches: u64,
    /// How often that joined two classes.
    pub unions: u64,
    /// The nodes that it added.
    pub nodes: u64,
    /// The most nodes that it added to one e-graph, for each node of the input.
    pub growth: f64,
    /// Time spent matching and applying it.
    pub milliseconds: f64,
    /// In how many shaders it matched.
    pub matched_in: usize,
    /// In how many it is in the proof of the extracted program.
    pub helped_in: usize,
    /// Its steps in those proofs.
    pub steps: u64,
    /// Whether it matches, but is in no proof.
    pub never_helps: bool,
    /// Whether it alone doubles some e-graph.
    pub blows_up: bool,
}

impl Statistics {
    /// Sums the traces, for the `wanted` rules of the set that made them.
    pub fn new(rules: &[Rule], traces: &[Trace], wanted: impl Fn(&Rule) -> bool) -> Self {
        let row = |(number, rule): (usize, &Rule)| {
            let usages = || traces.iter().filter_map(|trace| trace.usage.get(&number));
            let steps = || traces.iter().filter_map(|trace| trace.proofs.steps.get(&number));
            let mut total = Usage::default();
            usages().for_each(|usage| total.add(usage));
            RuleStatistics {
                rule: rule.name.clone(),
                file: rule.file.to_string(),
                matches: total.activity.matches,
                unions: total.activity.unions,
                nodes: total.activity.nodes,
                growth: total.growth,
                milliseconds: total.activity.time.as_secs_f64() * 1e3,
                matched_in: usages().filter(|usage| usage.activity.matches > 0).count(),
                helped_in: steps().count(),
                steps: steps().sum(),
                never_helps: total.activity.matches > 0 && steps().next().is_none(),
                blows_up: total.growth >= BLOW_UP,
            }
        };
        let mut rules: Vec<_> = rules.iter().enumerate().filter(|(_, rule)| wanted(rule)).map(row).collect();
        rules.sort_by_key(|row| std::cmp::Reverse((row.helped_in, row.steps, row.matches)));
        let total = |cost: fn(&Trace) -> Cost| traces.iter().map(cost).fold(Cost::default(), |sum, cost| sum + cost);
        Self { shaders: traces.len(), before: total(|trace| trace.before), after: total(|trace| trace.after), rules }
    }
}
