//! Choosing between a shader and what the pipeline has made of it, by the estimate that `cost` gives.
//!
//! A result that holds too many registers is made again, frugally. A function that gains too little goes back to its
//! source. Where it must change, as for the sake of its position, the other choice is a result with only such changes.

use super::job::Gain;
use super::{Options, Outcome, Reader, Scope, Variant, rewrite};
use crate::egraph::cost::{Estimate, count_some};
use crate::ir::Shader;
use crate::rules::RuleSet;
use crate::target::Model;

/// Replaces `source` by the best that can be made of it, and says which variant that is.
pub(super) fn keep_the_best(source: &mut Shader, options: &Options) -> (Outcome, Variant) {
    let before = costs(source, options, &vec![true; source.functions.len()]).into_iter().flatten().collect();
    let (contest, variant) = (Contest { source, options, before }, options.variant);
    let may_choose = contest.is_judged() && variant.scope == Scope::Gains && options.chaos.is_none();
    let mut best = contest.run(variant);
    if may_choose && best.holds_too_much {
        best = contest.run(Variant { frugal: true, ..variant });
    }
    if may_choose && best.forced_loss != Gain::None {
        let plain = contest.run(Variant { scope: Scope::Essentials, ..variant });
        // The rest of a shader can share the work of a new position only if it is rewritten too.
        if best.forced_loss != Gain::Position || contest.cost(&plain) <= contest.cost(&best) {
            best = plain;
        }
    }
    let (before, variant) = (contest.before, best.variant);
    (adopt(source, best, &before), variant)
}

struct Contest<'a> {
    source: &'a Shader,
    options: &'a Options,
    /// The cost of each of the source's functions.
    before: Vec<Estimate>,
}

/// A shader as the pipeline left it.
struct Candidate {
    shader: Shader,
    variant: Variant,
    outcome: Outcome,
    /// The cost of each function that is to be written.
    costs: Vec<Option<Estimate>>,
    /// Whether some function would have gained, but for its registers.
    holds_too_much: bool,
    /// Why some function must be written, though it does not gain.
    forced_loss: Gain,
}

impl Contest<'_> {
    /// A person is shown any change, and a preshader's planner has its own verdict.
    fn is_judged(&self) -> bool {
        self.options.reader == Reader::Driver && !self.options.target.vertex.preshader
    }

    fn model(&self, number: usize) -> &Model {
        self.options.target.model(self.source.functions[number].stage)
    }

    fn run(&self, variant: Variant) -> Candidate {
        let mut shader = self.source.clone();
        let (gains, outcome) = rewrite(&mut shader, &Options { variant, ..self.options.clone() }, None);
        let changed: Vec<bool> = gains.iter().map(|&gain| gain != Gain::None).collect();
        let costs = costs(&shader, self.options, &changed);
        let mut candidate =
            Candidate { shader, variant, outcome, costs, holds_too_much: false, forced_loss: Gain::None };
        for (number, cost) in candidate.costs.iter_mut().enumerate().filter(|_| self.is_judged()) {
            let (gain, before, model) = (gains[number], &self.before[number], self.model(number));
            let Some(after) = cost.as_ref().filter(|after| !self.pays(number, gain, after)) else { continue };
            candidate.holds_too_much |=
                gain != Gain::Position && after.registers > before.registers && after.work(model) < before.work(model);
            match gain {
                Gain::None | Gain::Likely => *cost = None,
                Gain::Certain | Gain::Position => candidate.forced_loss = candidate.forced_loss.max(gain),
            }
        }
        candidate
    }

    fn pays(&self, number: usize, gain: Gain, after: &Estimate) -> bool {
        let (before, model) = (&self.before[number], self.model(number));
        // Specialization constants count at their defaults, which may hide all of a gain under other values.
        let is_specialized = || self.source.functions[number].leaves.iter().any(|leaf| leaf.specialized);
        after.is_worth_writing(before, model)
            || (gain == Gain::Position && after.cost(model) < before.cost(model))
            || (after.counts == before.counts && after.registers <= before.registers && is_specialized())
    }

    fn cost(&self, candidate: &Candidate) -> f64 {
        let of = |(number, after): (usize, &Option<Estimate>)| {
            after.as_ref().unwrap_or(&self.before[number]).cost(self.model(number))
        };
        candidate.costs.iter().enumerate().map(of).sum()
    }
}

fn costs(shader: &Shader, options: &Options, wanted: &[bool]) -> Vec<Option<Estimate>> {
    count_some(shader, &options.target, &RuleSet::builtin(), wanted).into_iter().map(|it| Some(it?.estimate)).collect()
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
