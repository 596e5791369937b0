//! What rules are worth, by leaving them out.
//!
//! Every result is priced by [`cost::estimate`], whose driver knows the built-in clean-up whatever is left out here. So
//! a rule that only does what the driver would is worth nothing.

use std::collections::BTreeMap;

use indexmap::IndexSet;
use rayon::prelude::*;
use serde::Serialize;

use super::trace::Trace;
use super::watch::{Cost, optimized};
use crate::egraph::cost;
use crate::rules::{Rule, RuleSet};
use crate::{Options, Program};

/// Pairs are tried among this many of the rules that are worth most to a shader.
const PAIRED: usize = 4;
/// A smaller difference is rounding.
const LEAST_CHANGE: f64 = 1e-6;

/// On which shaders a rule is left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// Those where it is in the proof of the result.
    Proofs,
    /// All where it matches. There it may also steer the search, or use up a budget.
    Matches,
}

/// What one shader loses without each rule, file and pair of rules that matters to it.
#[derive(Clone, Debug, Default)]
pub struct Trials {
    rules: Vec<(usize, Cost)>,
    files: Vec<(String, Cost)>,
    /// With the part of their worth that they have only together.
    pairs: Vec<([usize; 2], Cost)>,
}

impl Trials {
    /// Runs the trials, unless no `wanted` rule matters to this program.
    pub fn of(program: &Program, options: &Options, reach: Reach, wanted: impl Fn(&Rule) -> bool) -> Self {
        let (all, trace) = (options.rules.rules(), Trace::of(program, options));
        let matched = trace.usage.iter().filter(|(_, usage)| usage.activity.matches > 0).map(|(&rule, _)| rule);
        let suspects: Vec<usize> = match reach {
            Reach::Proofs => trace.proofs.steps.keys().copied().collect(),
            Reach::Matches => matched.collect(),
        };
        if !suspects.iter().any(|&rule| wanted(&all[rule])) {
            return Self::default();
        }
        let cost_without = |left_out: &dyn Fn(&Rule) -> bool| {
            let mut rules = RuleSet::clone(&options.rules);
            rules.retain(|rule| !left_out(rule));
            let shader = optimized(program, &Options { rules: rules.into(), ..options.clone() });
            Cost::from(&cost::estimate(&shader, &options.target))
        };
        let full = cost_without(&|_| false);
        let loss =
            |left_out: &[usize]| cost_without(&|rule| left_out.iter().any(|&out| all[out].name == rule.name)) - full;
        let rules: Vec<(usize, Cost)> = suspects.par_iter().map(|&rule| (rule, loss(&[rule]))).collect();

        let files: IndexSet<&str> =
            suspects.iter().filter(|&&rule| wanted(&all[rule])).map(|&rule| &*all[rule].file).collect();
        let files = Vec::from_iter(files).into_par_iter();
        let files = files.map(|file| (file.to_owned(), cost_without(&|rule| &*rule.file == file) - full)).collect();

        let mut best: Vec<_> = rules.iter().filter(|(_, loss)| loss.instructions > LEAST_CHANGE).collect();
        // The wanted rules first, and among them those that are worth most.
        best.sort_by(|a, b| b.1.instructions.total_cmp(&a.1.instructions));
        best.sort_by_key(|(rule, _)| !wanted(&all[*rule]));
        best.truncate(PAIRED);
        best.sort_by_key(|(rule, _)| rule);
        let pairs: Vec<_> = (0..best.len()).flat_map(|second| (0..second).map(move |first| (first, second))).collect();
        let pairs = pairs.into_par_iter().map(|(first, second)| (*best[first], *best[second]));
        // A gain that needs both is lost with either, and no more is lost with both.
        let joint = pairs.map(|((a, without_a), (b, without_b))| ([a, b], without_a + without_b - loss(&[a, b])));
        Self { pairs: joint.collect(), rules, files }
    }

    /// How often the shader was optimized with something left out.
    fn count(&self) -> usize {
        self.rules.len() + self.files.len() + self.pairs.len()
    }
}

/// What rules are worth to many shaders. Each list has the most valuable first.
#[derive(Clone, Debug, Serialize)]
pub struct Ablation {
    /// How many shaders there were.
    pub shaders: usize,
    /// How often one was optimized with something left out.
    pub runs: usize,
    /// The rules that mattered somewhere.
    pub rules: Vec<Worth>,
    /// Their files.
    pub files: Vec<Worth>,
    /// Pairs that pay only together.
    pub pairs: Vec<Pair>,
}

/// What a rule or a file saves.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Worth {
    /// Its name.
    pub name: String,
    /// How much more the shaders cost without it.
    pub saves: Cost,
    /// How many were optimized without it.
    pub rerun: usize,
    /// How many have more instructions without it.
    pub helped: usize,
    /// How many have fewer.
    pub hurt: usize,
}

/// Two rules with a gain that neither has alone.
#[derive(Clone, Debug, Serialize)]
pub struct Pair {
    /// Their names.
    pub rules: [String; 2],
    /// That gain.
    pub saves: Cost,
    /// The shaders that have it.
    pub shaders: usize,
}

impl Ablation {
    /// Sums the trials, for the `wanted` rules of the set that they were run with.
    pub fn new(all: &[Rule], trials: &[Trials], wanted: impl Fn(&Rule) -> bool) -> Self {
        let rules = trials.iter().flat_map(|trials| &trials.rules).filter(|(rule, _)| wanted(&all[*rule]));
        let mut pairs = BTreeMap::<[usize; 2], Pair>::new();
        for &(pair, saves) in trials.iter().flat_map(|trials| &trials.pairs) {
            if saves.instructions > LEAST_CHANGE && pair.iter().any(|&rule| wanted(&all[rule])) {
                let new =
                    || Pair { rules: pair.map(|rule| all[rule].name.clone()), saves: Cost::default(), shaders: 0 };
                let total = pairs.entry(pair).or_insert_with(new);
                total.saves = total.saves + saves;
                total.shaders += 1;
            }
        }
        let mut pairs: Vec<Pair> = pairs.into_values().collect();
        pairs.sort_by(|a, b| b.saves.instructions.total_cmp(&a.saves.instructions));
        Self {
            shaders: trials.len(),
            runs: trials.iter().map(Trials::count).sum(),
            rules: worths(rules.map(|&(rule, loss)| (&all[rule].name, loss))),
            files: worths(trials.iter().flat_map(|trials| &trials.files).map(|(file, loss)| (file, *loss))),
            pairs,
        }
    }
}

fn worths<'a>(losses: impl Iterator<Item = (&'a String, Cost)>) -> Vec<Worth> {
    let mut worths = BTreeMap::<&String, Worth>::new();
    for (name, loss) in losses {
        let worth = worths.entry(name).or_insert_with(|| Worth { name: name.clone(), ..Worth::default() });
        worth.saves = worth.saves + loss;
        worth.rerun += 1;
        worth.helped += usize::from(loss.instructions > LEAST_CHANGE);
        worth.hurt += usize::from(loss.instructions < -LEAST_CHANGE);
    }
    let mut worths: Vec<Worth> = worths.into_values().collect();
    worths.sort_by(|a, b| b.saves.instructions.total_cmp(&a.saves.instructions));
    worths
}
