//! Fitting the rates that turn a shader's live lanes into the driver's count of registers.

use super::accuracy::folds;
use super::fit::{OUTLIER, ROUNDS, origin_shares, rounded};
use super::regression::{Equation, median, solve};
use super::{Form, Sample};
use crate::ir::Stage;
use crate::target::{Pressure, Registers, STAGES, Target};

/// A miss is taken as a share of the count plus this, so that the smallest shaders do not rule the fit.
const FEW_REGISTERS: f64 = 4.0;
/// The share by which most shaders miss.
const TYPICAL_MISS: f64 = 0.1;
/// How far each of [`Registers::rates`] may be from the base model's.
const RATE_SPREADS: [f64; 4] = [20.0, 0.5, 0.3, 0.1];
/// If this share of the shaders all have the lowest count, the driver never reports less.
const AT_THE_FLOOR: f64 = 0.25;

/// `base` with the rates that best explain the shaders' registers. A stage without any figures keeps its own.
pub fn fit_registers(base: &Target, shaders: &[&Sample]) -> Target {
    let mut target = base.clone();
    for (stage, _) in STAGES {
        let point = |(shader, share): (&&Sample, f64)| {
            let (own_stage, pressure, count) = measured(&shader.forms[0])?;
            (own_stage == stage).then_some((pressure, count, share))
        };
        let points: Vec<_> = shaders.iter().zip(origin_shares(shaders)).filter_map(point).collect();
        if !points.is_empty() {
            fit_stage(&mut target.model_mut(stage).registers, &points);
        }
    }
    target
}

/// The median shader's error in registers, each predicted by a fit that saw nothing of its origin.
pub fn held_out_register_error(base: &Target, shaders: &[Sample]) -> Option<f64> {
    median(folds(shaders).flat_map(|(seen, unseen)| {
        let target = fit_registers(base, &seen);
        unseen.into_iter().filter_map(|shader| measured(&shader.forms[0])).map(move |(stage, pressure, count)| {
            (target.model(stage).registers.count(pressure) - count).abs() / count.max(1.0)
        })
    }))
}

fn measured(form: &Form) -> Option<(Stage, Pressure, f64)> {
    let (stage, pressure) = form.pressure?;
    Some((stage, pressure, form.measured.registers?))
}

/// Each point is a shader's pressure, its registers and its weight.
fn fit_stage(registers: &mut Registers, points: &[(Pressure, f64, f64)]) {
    let lowest = points.iter().map(|point| point.1).fold(f64::INFINITY, f64::min);
    let lowest_ones = points.iter().filter(|point| point.1 == lowest).count();
    let has_floor = lowest_ones > 1 && lowest_ones as f64 >= AT_THE_FLOOR * points.len() as f64;
    registers.least = if has_floor { lowest } else { 0.0 };

    let prior = |(unknown, (&value, spread))| Equation { terms: vec![(unknown, 1.0)], value, spread };
    let priors: Vec<_> = registers.rates.iter().zip(RATE_SPREADS).enumerate().map(prior).collect();
    let equation = |&(pressure, value, weight): &(Pressure, f64, f64)| {
        let spread = TYPICAL_MISS * (value + FEW_REGISTERS);
        (Equation { terms: (0..).zip(pressure.terms()).collect(), value, spread }, weight)
    };
    let equations: Vec<_> = points.iter().map(equation).collect();
    let mut rates = registers.rates.to_vec();
    for _ in 0..ROUNDS {
        // A shader at the floor says only that it needs no more than that.
        let is_explained = |equation: &Equation| equation.value <= registers.least && equation.miss(&rates) < 0.0;
        let weighed = (equations.iter().filter(|(equation, _)| !is_explained(equation)))
            .map(|(equation, weight)| (equation, weight / (1.0 + (equation.miss(&rates) / OUTLIER).powi(2))));
        rates = solve(rates.len(), priors.iter().map(|prior| (prior, 1.0)).chain(weighed));
    }
    registers.rates = std::array::from_fn(|index| rounded(rates[index]));
}
