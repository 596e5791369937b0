//! Letting a real driver choose among variants of one shader.
//!
//! It tries each of [`Variant::CHANGES`] on top of those that have paid so far, so that their gains add up.

use std::cmp::Reverse;

use indexmap::IndexMap;
use ordered_float::OrderedFloat;

use crate::pipeline::{Effort, Scope, Variant};
use crate::{Emit, Error, Optimized, Options, Program};

/// A shorter program can be a slower one: a loop no longer unrolled, or both arms of a branch run. Drivers only guess
/// at cycles, so a rise of up to this factor is let pass.
const MAX_SLOWDOWN: f64 = 1.1;

/// What a driver says of a module, summed over its entry points.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Figures {
    /// The figure to make smallest.
    pub cost: f64,
    /// Its estimate of the time, if it gives one.
    pub cycles: Option<f64>,
    /// The SIMD width that those are for.
    pub width: u32,
    /// The widest that it compiled besides.
    pub widest: u32,
}

/// How bad a shorter variant may be in other ways: about as bad as the input or the cost model's choice.
struct Limits {
    cycles: f64,
    widest: u32,
}

impl Limits {
    fn set_by(known: &[Figures]) -> Option<Self> {
        let cycles = MAX_SLOWDOWN * known.iter().filter_map(|figures| figures.cycles).fold(0.0, f64::max);
        Some(Self { cycles, widest: known.iter().map(|figures| figures.widest).min()? })
    }

    /// Lower is better, and a refusal is last. Counts at different widths do not compare, and a driver narrows its
    /// only code when it has to.
    fn rank(&self, figures: Option<Figures>) -> Result<impl Ord + use<>, ()> {
        let Figures { cost, cycles, width, widest } = figures.ok_or(())?;
        let cycles = cycles.unwrap_or(0.0);
        let is_past = cycles > self.cycles || widest < self.widest;
        Ok((Reverse(width), is_past, OrderedFloat(cost), OrderedFloat(cycles)))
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
    let limits = Limits::set_by(&known.into_iter().flatten().collect::<Vec<_>>());
    let rank = |figures: Option<Figures>| limits.as_ref().map(|limits| limits.rank(figures));
    if limits.is_some() {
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
