//! Choosing between a shader and what the pipeline has made of it, by the estimate that `cost` gives.
//!
//! A function that gains too little goes back to its source. Where it must change, as for the sake of its position, the
//! other choice is a second result that has only such changes.

use super::job::Gain;
use super::{Options, Outcome, Reader, Scope, Variant, rewrite};
use crate::cost::{Estimate, count_some};
use crate::ir::{Function, Shader};
use crate::rules::RuleSet;
use crate::target::Model;

/// A shader as the pipeline left it, with the cost of each function that may be written.
struct Candidate {
    shader: Shader,
    gains: Vec<Gain>,
    costs: Vec<Option<Estimate>>,
    outcome: Outcome,
}

impl Candidate {
    fn new(source: &Shader, options: &Options) -> Self {
        let mut shader = source.clone();
        let (gains, outcome) = rewrite(&mut shader, options, None);
        let changed: Vec<bool> = gains.iter().map(|&gain| gain != Gain::None).collect();
        Self { costs: costs(&shader, options, &changed), shader, gains, outcome }
    }
}

fn costs(shader: &Shader, options: &Options, wanted: &[bool]) -> Vec<Option<Estimate>> {
    count_some(shader, &options.target, &RuleSet::builtin(), wanted)
        .into_iter()
        .map(|counted| Some(counted?.estimate))
        .collect()
}

/// Replaces `source` by the best that can be made of it, and says which variant that is.
pub(super) fn keep_the_best(source: &mut Shader, options: &Options) -> (Outcome, Variant) {
    let mut best = Candidate::new(source, options);
    let before: Vec<Estimate> = costs(source, options, &vec![true; best.gains.len()]).into_iter().flatten().collect();
    let mut is_forced_to_lose = false;
    for (number, function) in source.functions.iter().enumerate() {
        let (model, after) = (options.target.model(function.stage), &mut best.costs[number]);
        let is_judged = options.reader == Reader::Driver && !model.preshader;
        if is_judged && after.as_ref().is_some_and(|after| !pays(function, &before[number], after, model)) {
            is_forced_to_lose |= best.gains[number] == Gain::Certain;
            after.take_if(|_| best.gains[number] != Gain::Certain);
        }
    }
    if is_forced_to_lose && options.variant.scope == Scope::Gains && options.chaos.is_none() {
        let variant = Variant { scope: Scope::Essentials, ..options.variant };
        let plain = Candidate::new(source, &Options { variant, ..options.clone() });
        let total = |candidate: &Candidate| -> f64 {
            let costs = candidate.costs.iter().zip(&before).map(|(after, before)| after.as_ref().unwrap_or(before));
            costs.zip(&source.functions).map(|(it, function)| it.cost(options.target.model(function.stage))).sum()
        };
        if total(&plain) <= total(&best) {
            return (adopt(source, plain, &before), variant);
        }
    }
    (adopt(source, best, &before), options.variant)
}

/// The estimate takes specialization constants at their defaults, so it may see nothing of a gain under other values.
fn pays(source: &Function, before: &Estimate, after: &Estimate, model: &Model) -> bool {
    after.is_worth_writing(before, model)
        || (after.counts == before.counts && source.leaves.iter().any(|leaf| leaf.specialized))
}

/// Takes the functions of `result` that have a cost.
fn adopt(shader: &mut Shader, result: Candidate, before: &[Estimate]) -> Outcome {
    let (source, mut outcome) = (std::mem::replace(shader, result.shader), result.outcome);
    for (number, (original, after)) in source.functions.into_iter().zip(result.costs).enumerate() {
        if after.is_none() {
            shader.functions[number] = original;
        }
        outcome.changed.push(after.is_some());
        outcome.before += &before[number];
        outcome.after += after.as_ref().unwrap_or(&before[number]);
    }
    shader.is_prepared = source.is_prepared || !outcome.changed.contains(&false);
    if !outcome.changed.contains(&true) {
        outcome.passes.clear();
    }
    outcome
}
