//! Letting a real driver choose among variants of one shader.
//!
//! It tries each of [`Variant::CHANGES`] on top of those that have paid so far, so that their gains add up.

use std::cmp::Reverse;

use indexmap::IndexMap;
use ordered_float::OrderedFloat;

use crate::pipeline::{Effort, Scope, Variant};
use crate::{Emit, Error, Optimized, Options, Program};

/// A shorter program can be a slower one: a loop no longer unrolled, or both arms of a branch run. One whose cycles
/// rise by more than this factor, over both the input's and the cost model's choice, is passed over.
const MAX_SLOWDOWN: f64 = 1.1;

/// What a driver says of a module.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Figures {
    /// The figure to make smallest.
    pub cost: f64,
    /// Its estimate of the time, if it gives one.
    pub cycles: Option<f64>,
    /// The widest SIMD width that it compiled, summed over the entry points.
    pub width: u32,
}

impl Figures {
    /// Lower is better. Counts at different SIMD widths do not compare, and a driver narrows only when it has to.
    fn rank(self, max_cycles: f64) -> impl Ord {
        let cycles = self.cycles.unwrap_or(0.0);
        (Reverse(self.width), cycles > max_cycles, OrderedFloat(self.cost), OrderedFloat(cycles))
    }
}

/// The variant that `compile` likes best. One candidate is the input with only its position optimized. If the driver
/// takes none, the cost model decides.
pub fn choose(
    program: &Program,
    options: &Options,
    compile: &dyn Fn(&[u8]) -> Result<Figures, String>,
) -> Result<Optimized, Error> {
    let mut trials = Trials { program, options, compile, tried: IndexMap::new() };
    let known = [trials.run(Variant::default())?, trials.run(Scope::PositionOnly.into())?];
    let max_cycles = MAX_SLOWDOWN * known.iter().filter_map(|figures| figures.as_ref()?.cycles).fold(0.0, f64::max);
    // A refusal ranks last.
    let rank = |figures: Option<Figures>| figures.map(|figures| figures.rank(max_cycles)).ok_or(());

    if known.iter().any(Option::is_some) {
        let mut variant = Variant::from(Scope::Everything);
        let mut best = rank(trials.run(variant)?);
        for change in &Variant::CHANGES[..changes_tried(options.effort)] {
            let mut changed = variant;
            change(&mut changed);
            let found = rank(trials.run(changed)?);
            if found < best {
                (variant, best) = (changed, found);
            }
        }
    }
    let refusal = trials.tried.values().find_map(|trial| trial.figures.clone().err());
    let best = trials.tried.into_values().min_by_key(|trial| rank(trial.figures.clone().ok()));
    let Trial { mut result, figures } = best.expect("the default was tried");
    let how = if figures.is_ok() { "a result was passed over" } else { "the cost model decided alone" };
    result.outcome.warnings.extend(refusal.map(|cause| format!("{how}, as {cause}")));
    Ok(result)
}

fn changes_tried(effort: Effort) -> usize {
    if effort == Effort::Low { 3 } else { Variant::CHANGES.len() }
}

struct Trial {
    result: Optimized,
    figures: Result<Figures, String>,
}

struct Trials<'a> {
    program: &'a Program,
    options: &'a Options,
    compile: &'a dyn Fn(&[u8]) -> Result<Figures, String>,
    /// By module, as many variants of a small shader are the same.
    tried: IndexMap<Vec<u8>, Trial>,
}

impl Trials<'_> {
    fn run(&mut self, variant: Variant) -> Result<Option<Figures>, Error> {
        let result = self.program.optimize(Emit::Spirv, &Options { variant, ..self.options.clone() })?;
        let trial = self.tried.entry(result.bytes.clone());
        let trial = trial.or_insert_with(|| Trial { figures: (self.compile)(&result.bytes), result });
        Ok(trial.figures.clone().ok())
    }
}
