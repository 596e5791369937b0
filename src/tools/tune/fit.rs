//! Prices from samples.
//!
//! Four kinds of equation go into one regression: a shader's cost is its counts times the prices; so is the difference
//! between two of its forms; so is that between a probe's two lengths; and each price is near the base model's. A kind
//! weighs by how closely it can be met, and differences can be met far more closely than totals, because whatever the
//! counts leave out cancels.

use indexmap::{IndexMap, IndexSet};

use super::probe::EXTRA_STEPS;
use super::regression::{Equation, median, solve};
use super::{Form, Sample};
use crate::ir::{Op, Stage};
use crate::target::{CostKey, Objective, Price, STAGES, Target};

/// How far an operation's price may be from the base model's, as a share of it.
const ARITHMETIC_SPREAD: f64 = 0.25;
/// The same for loads, stores and control flow, which differ greatly between drivers.
const SKELETON_SPREAD: f64 = 1.0;
/// The same for what a shader pays once. A prologue can be any length.
const ONCE_SPREAD: f64 = 10.0;
/// How far real shaders may then move an operation from where the probes put it. A driver finds part of any saving by
/// itself, so left free the differences would make every operation look cheaper than it is.
const PROBED_SPREAD: f64 = 0.02;
/// A miss is taken as a share of the figure plus this, so that shaders of three instructions do not rule the fit.
const SMALL_SHADER: f64 = 10.0;
/// How exact a probe is, as a share of its step's cost.
const PROBE_SPREAD: f64 = 0.004;
/// Shaders miss for shared reasons, not by chance, so however many there are they weigh as this many.
const EFFECTIVE_SHADERS: f64 = 100.0;
/// The least miss that shaders are assumed to have, so that exact data does not divide by zero.
const LEAST_SPREAD: f64 = 1e-4;
/// Past this many typical misses a shader starts to lose weight: the driver did something that no price explains.
pub(super) const OUTLIER: f64 = 2.0;
/// Rounds of weighing again. The prices settle in about five.
pub(super) const ROUNDS: usize = 8;
/// An operation this near to a whole number of instructions, or of an addition's cycles, gets that number. Noise would otherwise break ties.
const SNAP: f64 = 0.15;
/// The spread of a price that is settled.
const SETTLED: f64 = 1e-4;

/// `base` with its prices for `objective` fitted to real shaders and to probes, all counted with its features.
pub fn fit(base: &Target, objective: Objective, shaders: &[&Sample], probes: &[Sample]) -> Target {
    let first = fit_once(base, base, objective, shaders, probes);
    // Which pipe is a shader's busiest depends on the prices, so that is decided again with better ones.
    let has_pipes =
        objective == Objective::Cycles && STAGES.iter().any(|&(stage, _)| !base.model(stage).pipes.is_empty());
    if has_pipes { fit_once(base, &first, objective, shaders, probes) } else { first }
}

fn fit_once(base: &Target, guess: &Target, objective: Objective, shaders: &[&Sample], probes: &[Sample]) -> Target {
    let mut system = System { base, guess, objective, unknowns: IndexSet::new() };
    let totals: Vec<_> = shaders.iter().map(|shader| system.total(&shader.forms[0])).collect();
    let pairs = shaders.iter().flat_map(|shader| shader.forms[1..].iter().map(|form| (&shader.forms[0], form)));
    let differences = pairs.map(|(input, form)| system.difference(input, form, input.measured.cost + SMALL_SHADER));
    let differences: Vec<_> = differences.filter(|equation| !equation.terms.is_empty()).collect();
    // A step is a whole number of instructions, unless the driver pads or pairs them. Then probes tell less.
    let step = |probe: &Sample| (probe.forms[1].measured.cost - probe.forms[0].measured.cost) / EXTRA_STEPS;
    let padding = median(probes.iter().map(|probe| (step(probe) - step(probe).round()).abs())).unwrap_or(0.0);
    let probe = |probe: &Sample| {
        let spread = (PROBE_SPREAD + padding) * step(probe).max(1.0);
        system.difference(&probe.forms[0], &probe.forms[1], spread * EXTRA_STEPS)
    };
    let mut firm: Vec<_> = probes.iter().map(probe).collect();
    if system.unknowns.is_empty() {
        return base.clone();
    }

    let ratio = |shader: &&Sample| shader.forms[0].measured.cost / shader.forms[0].predicted(base, objective).max(1.0);
    let scale = median(shaders.iter().map(ratio)).unwrap_or(1.0).max(1.0);
    let priors: Vec<_> = (0..system.unknowns.len()).map(|unknown| system.prior(unknown, scale)).collect();
    firm.extend(priors);
    let mut prices = solve(system.unknowns.len(), firm.iter().map(|equation| (equation, 1.0)));
    if !probes.is_empty() {
        firm.extend(system.held(&prices, scale));
    }
    let shares = origin_shares(shaders);
    for round in 0..ROUNDS {
        if round == ROUNDS - 1 && objective != Objective::Size {
            firm.extend(system.snapped(&prices));
        }
        let totals = weigh(&totals, &prices).zip(&shares).map(|((equation, weight), share)| (equation, weight * share));
        let weighed = totals.chain(weigh(&differences, &prices));
        prices = solve(prices.len(), firm.iter().map(|equation| (equation, 1.0)).chain(weighed));
    }
    system.priced(&prices)
}

/// Shaders of one origin are much alike, so together they weigh as those of any other origin do. The mean share is 1.
pub(super) fn origin_shares(shaders: &[&Sample]) -> Vec<f64> {
    let mut sizes = IndexMap::<&str, f64>::new();
    shaders.iter().for_each(|shader| *sizes.entry(shader.origin()).or_default() += 1.0);
    let mean_size = shaders.len() as f64 / sizes.len() as f64;
    shaders.iter().map(|shader| mean_size / sizes[shader.origin()]).collect()
}

/// Each equation with its weight: by how well its kind is met, and less for an outlier.
fn weigh<'e>(equations: &'e [Equation], prices: &[f64]) -> impl Iterator<Item = (&'e Equation, f64)> + use<'e> {
    let misses: Vec<f64> = equations.iter().map(|equation| equation.miss(prices).abs()).collect();
    let typical = median(misses.iter().copied()).unwrap_or(0.0).max(LEAST_SPREAD);
    let share = (EFFECTIVE_SHADERS / equations.len() as f64).min(1.0);
    equations.iter().zip(misses.into_iter().map(move |miss| share / (typical.powi(2) + (miss / OUTLIER).powi(2))))
}

/// Whether extraction decides how many there are of a key.
fn is_arithmetic(key: CostKey) -> bool {
    use CostKey::*;
    matches!(key, Op(_) | Sized(..) | ScalarOp | Move | Wide | Narrow | DivideByConstant | MultiplyByConstant)
}

struct System<'t> {
    base: &'t Target,
    /// The prices that say which pipe is the busiest.
    guess: &'t Target,
    objective: Objective,
    unknowns: IndexSet<(Stage, CostKey)>,
}

impl System<'_> {
    /// Stages that run on the same kind of unit share their prices for arithmetic.
    fn owner(&self, stage: Stage, key: CostKey) -> (Stage, CostKey) {
        let is_vec4 = |stage| self.base.model(stage).features.vec4;
        let shares = is_arithmetic(key) && is_vec4(stage) == is_vec4(Stage::Fragment);
        (if shares { Stage::Fragment } else { stage }, key)
    }

    fn terms(&mut self, form: &Form) -> Vec<(usize, f64)> {
        let counts = form.deciding(self.guess, self.objective);
        counts
            .into_iter()
            .map(|(stage, key, count)| (self.unknowns.insert_full(self.owner(stage, key)).0, count))
            .collect()
    }

    fn total(&mut self, form: &Form) -> Equation {
        Equation { terms: self.terms(form), value: form.measured.cost, spread: form.measured.cost + SMALL_SHADER }
    }

    fn difference(&mut self, from: &Form, to: &Form, spread: f64) -> Equation {
        let mut terms = IndexMap::<usize, f64>::new();
        for (form, sign) in [(from, -1.0), (to, 1.0)] {
            self.terms(form)
                .into_iter()
                .for_each(|(unknown, count)| *terms.entry(unknown).or_default() += sign * count);
        }
        // A driver tidies both skeletons into the same one, so what they differ by says nothing of its prices.
        let counts = |&(unknown, count): &(usize, f64)| count != 0.0 && is_arithmetic(self.unknowns[unknown].1);
        let terms = terms.into_iter().filter(counts).collect();
        Equation { terms, value: to.measured.cost - from.measured.cost, spread }
    }

    /// `scale` is how much larger the driver's figures are than the base model's.
    fn prior(&self, unknown: usize, scale: f64) -> Equation {
        let (stage, key) = self.unknowns[unknown];
        let price = |key| self.base.model(stage).price(key).under(self.objective);
        let share = match key {
            CostKey::Entry | CostKey::AnyUniform | CostKey::AnyTexture => ONCE_SPREAD,
            _ if is_arithmetic(key) => ARITHMETIC_SPREAD,
            _ => SKELETON_SPREAD,
        };
        // No two spreads are quite the same, as the solver cannot have two unknowns reach zero at once.
        let size = price(key).max(price(CostKey::Op(Op::Fadd))).max(1.0) + unknown as f64 * 1e-6;
        Equation { terms: vec![(unknown, 1.0)], value: price(key), spread: share * size * scale }
    }

    /// Holds each instruction near its present price.
    fn held(&self, prices: &[f64], scale: f64) -> Vec<Equation> {
        let is_instruction = |&(unknown, _): &(usize, &f64)| {
            matches!(self.unknowns[unknown].1, CostKey::Op(_) | CostKey::Sized(..) | CostKey::Move)
        };
        let hold = |(unknown, &price): (usize, &f64)| Equation {
            terms: vec![(unknown, 1.0)],
            value: price,
            spread: PROBED_SPREAD * price.max(1.0) * scale,
        };
        prices.iter().enumerate().filter(is_instruction).map(hold).collect()
    }

    fn snapped(&self, prices: &[f64]) -> Vec<Equation> {
        let settle = |(unknown, &(stage, key)): (usize, &(Stage, CostKey))| {
            let unit = match self.objective {
                Objective::Cycles => rounded(prices[self.unknowns.get_index_of(&(stage, CostKey::Op(Op::Fadd)))?]),
                _ => 1.0,
            };
            let units = prices[unknown] / unit;
            let is_near = is_arithmetic(key) && (units - units.round()).abs() < SNAP;
            is_near.then(|| Equation { terms: vec![(unknown, 1.0)], value: units.round() * unit, spread: SETTLED })
        };
        self.unknowns.iter().enumerate().filter_map(settle).collect()
    }

    fn priced(&self, prices: &[f64]) -> Target {
        let price = |stage, key| Some(prices[self.unknowns.get_index_of(&self.owner(stage, key))?]);
        repriced(self.base, self.objective, price)
    }
}

/// `base` with each price for `objective` that `new` gives. Of the rest, those that follow from others still do.
pub(super) fn repriced(base: &Target, objective: Objective, new: impl Fn(Stage, CostKey) -> Option<f64>) -> Target {
    let mut target = base.clone();
    for (stage, _) in STAGES {
        let (old, model) = (base.model(stage), target.model_mut(stage));
        let mut following = Vec::new();
        for key in old.keys() {
            match new(stage, key) {
                Some(price) => {
                    reprice(&mut model.prices[key.index()], objective, price, old.price(CostKey::Op(Op::Fadd)))
                }
                None => following.extend(old.has_derived_price(key).then_some(key)),
            }
        }
        following.into_iter().for_each(|key| model.prices[key.index()] = model.derived_price(key).unwrap_or_default());
    }
    target
}

/// To two decimals, which is more than any fit knows.
pub(super) fn rounded(price: f64) -> f64 {
    (price.clamp(0.0, Price::MAX) * 100.0).round() / 100.0
}

/// More instructions take more cycles and bytes too: at the old rate, or for what was free, at that of `typical`.
fn reprice(price: &mut Price, objective: Objective, new: f64, typical: Price) {
    let (new, rates) = (rounded(new), if price.instructions > 0.0 { *price } else { typical });
    if objective == Objective::Instructions && new != price.instructions && rates.instructions > 0.0 {
        let follow = |old: f64| (new * rounded(old / rates.instructions)).min(Price::MAX);
        (price.cycles, price.size) = (follow(rates.cycles), follow(rates.size));
    }
    *price.under_mut(objective) = new;
}
