//! How rules bear on each other. Which enables which is seen in the proofs of real shaders. Which undoes or derives
//! which is found on examples made from the rules themselves, so it is known also of rules that have not fired.

use std::collections::BTreeMap;

use indexmap::{IndexMap, IndexSet};
use rayon::prelude::*;
use serde::Serialize;

use super::equality::{Limits, Search, plain_rules};
use super::example::Examples;
use super::trace::Trace;
use crate::Options;
use crate::egraph::saturate::RuleIndex;
use crate::ir::{Mode, Stage};
use crate::rules::{Rule, RuleSet};
use crate::target::Model;
use crate::tools::page::{Arrow, Diagram, Line, Stroke};

/// A guarded rule's first example may be a special case, which other rules cover by chance.
const EXAMPLES: usize = 8;
const ONE_ROUND: Limits = Limits { rounds: 1, nodes: 400 };
/// About what the optimizer affords: a longer derivation would not replace the rule.
const DERIVATION: Limits = Limits { rounds: 4, nodes: 400 };

/// How rules bear on each other.
#[derive(Clone, Debug, Serialize)]
pub struct Relations {
    /// Which rule enables which, the most frequent first.
    pub enablings: Vec<Enabling>,
    /// Pairs that would loop in a greedy rewriter.
    pub undoings: Vec<Undoing>,
    /// Rules that the others derive.
    pub derived: Vec<Derived>,
    /// Rules for which no example was found.
    pub unexamined: Vec<String>,
}

/// One rule matched what another had made.
#[derive(Clone, Debug, Serialize)]
pub struct Enabling {
    /// The one that made it.
    pub rule: String,
    /// The one that matched it.
    pub enables: String,
    /// In how many steps of the proofs.
    pub steps: u64,
    /// In how many shaders.
    pub shaders: usize,
}

/// The second rule, at the top of the first one's result or inside it, brings back what the first began with.
#[derive(Clone, Debug, Serialize)]
pub struct Undoing {
    /// The two rules.
    pub rules: [String; 2],
    /// An expression, and what the first rule makes of it.
    pub example: [String; 2],
}

/// The other rules reach a rule's right side from its left, with no more float freedoms, on each example tried.
#[derive(Clone, Debug, Serialize)]
pub struct Derived {
    /// The rule.
    pub rule: String,
    /// The steps that replace it.
    pub by: Vec<&'static str>,
    /// The example that they are for.
    pub example: String,
}

impl Relations {
    /// The relations in which a `wanted` rule has a part. The traces were made with these options.
    pub fn new(options: &Options, traces: &[Trace], wanted: impl Fn(&Rule) -> bool + Sync) -> Self {
        let (rules, model) = (plain_rules(options), options.target.model(Stage::Fragment));
        let is_wanted = |name: &String| rules.get(name).is_some_and(&wanted);
        let derive = |rule| if wanted(rule) { derivation(rule, &rules, model) } else { None };
        let found: Vec<_> =
            rules.rules().par_iter().map(|rule| (undoings(rule, &rules, model), derive(rule))).collect();
        let (mut pairs, mut derived, mut unexamined) = (IndexMap::new(), Vec::new(), Vec::new());
        for (rule, (undoings, derivation)) in rules.rules().iter().zip(found) {
            unexamined.extend((undoings.is_none() && wanted(rule)).then(|| rule.name.clone()));
            derived.extend(derivation);
            for undoing in undoings.into_iter().flatten().filter(|undoing| undoing.rules.iter().any(is_wanted)) {
                let mut pair = undoing.rules.clone();
                pair.sort();
                pairs.entry(pair).or_insert(undoing);
            }
        }
        // Associativity undoes itself, which is why it is applied to whole chains.
        let is_law = |name: &String| options.rules.get(name).is_some_and(|rule| rule.chain);
        pairs.retain(|[first, second], _| first != second || !is_law(first));
        let mut enablings = enablings(options.rules.rules(), traces);
        enablings.retain(|enabling| is_wanted(&enabling.rule) || is_wanted(&enabling.enables));
        Self { enablings, undoings: pairs.into_values().collect(), derived, unexamined }
    }

    /// The first `count` enablings of one rule by another, and the undoings that touch their rules; or all undoings, if
    /// there is room.
    pub fn diagram(&self, count: usize) -> Diagram {
        let (mut names, mut arrows) = (IndexSet::<&str>::new(), Vec::new());
        let enablings = self.enablings.iter().filter(|edge| edge.rule != edge.enables).take(count);
        let enablings = enablings.map(|edge| ([&edge.rule, &edge.enables], Stroke::Strong));
        let shown: IndexSet<&String> = enablings.clone().flat_map(|(rules, _)| rules).collect();
        let has_room = self.enablings.len() + self.undoings.len() <= count;
        let undoings =
            self.undoings.iter().filter(|pair| has_room || pair.rules.iter().any(|rule| shown.contains(rule)));
        for (rules, stroke) in enablings.chain(undoings.map(|pair| (pair.rules.each_ref(), Stroke::Opposed))) {
            let [from, to] = rules.map(|rule| names.insert_full(rule).0);
            arrows.push(Arrow { from: (from, 0), to, stroke });
        }
        let line =
            |name: &str| Line { text: name.into(), marked: self.derived.iter().any(|derived| derived.rule == name) };
        Diagram { boxes: names.into_iter().map(|name| vec![line(name)]).collect(), arrows, sideways: true }
    }
}

fn enablings(rules: &[Rule], traces: &[Trace]) -> Vec<Enabling> {
    let mut totals = BTreeMap::<[usize; 2], (usize, u64)>::new();
    for (&pair, &steps) in traces.iter().flat_map(|trace| &trace.proofs.enablings) {
        let total = totals.entry(pair).or_default();
        *total = (total.0 + 1, total.1 + steps);
    }
    let enabling = |(pair, (shaders, steps)): ([usize; 2], _)| {
        let [rule, enables] = pair.map(|rule| rules[rule].name.clone());
        Enabling { rule, enables, steps, shaders }
    };
    let mut enablings: Vec<Enabling> = totals.into_iter().map(enabling).collect();
    enablings.sort_by_key(|enabling| std::cmp::Reverse((enabling.shaders, enabling.steps)));
    enablings
}

/// The rules that undo `rule`, or `None` if it has no example.
fn undoings(rule: &Rule, rules: &RuleSet, model: &Model) -> Option<Vec<Undoing>> {
    let examples = Examples::of(rule, Mode::FREE, 1).next()?;
    let [left, right] = examples.sides[0];
    let mut search = Search::new(&examples.function);
    search.load(right);
    search.grow(&RuleIndex::new(rules, model, |_| true), ONE_ROUND, None);
    // An e-graph keeps only the first reason for each equality, so each rule that matches is tried alone.
    let matching = rules.rules().iter().zip(&search.saturation.activity).filter(|(_, activity)| activity.matches > 0);
    let undoes = |other: &&Rule| {
        let proof =
            Search::reach(&examples.function, [right, left], (rules, model), |only| only.name == other.name, ONE_ROUND);
        proof.is_some_and(|proof| {
            let mut steps = proof.steps.iter().filter(|step| step.rule == other.name).peekable();
            steps.peek().is_some() && steps.all(|step| !step.backward)
        })
    };
    let undoing = |other: &Rule| Undoing {
        rules: [rule.name.clone(), other.name.clone()],
        example: [left, right].map(|side| examples.spell(side)),
    };
    Some(matching.map(|(other, _)| other).filter(undoes).map(undoing).collect())
}

fn derivation(rule: &Rule, rules: &RuleSet, model: &Model) -> Option<Derived> {
    let mut first = None;
    for examples in Examples::of(rule, Mode::granting(rule.needs), EXAMPLES) {
        for &sides in &examples.sides {
            let proof =
                Search::reach(&examples.function, sides, (rules, model), |other| other.name != rule.name, DERIVATION)?;
            let by = proof.steps.iter().map(|step| step.rule).collect();
            first.get_or_insert(Derived { rule: rule.name.clone(), by, example: examples.spell(sides[0]) });
        }
    }
    first
}
