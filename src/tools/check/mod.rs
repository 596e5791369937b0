//! The rule checker: tests a rule on seeded inputs, and proves it with z3.
//!
//! ```
//! use eggshade::internals::tools::check::{Settings, Verdict, check};
//!
//! let mut set = eggshade::internals::rules::RuleSet::default();
//! let rules = set.add_text("mine", "(rule add-zero (fadd ?a 0.0) ?a)").unwrap();
//! let Verdict::Refuted(example) = check(&rules[0], &Settings::TESTS).verdict else { panic!() };
//! assert_eq!(example.to_string(), "?a = -0.0 (f32): the left side is 0.0, the right side -0.0");
//! ```

mod case;
mod domain;
mod edges;
mod precise;
mod report;
mod sample;
#[cfg(feature = "cli")]
mod smt;
mod trial;
mod typings;

use std::time::Duration;

use crate::ir::{Freedoms, Scalar};
use crate::rules::Rule;
use case::Case;
pub use edges::Edges;
pub use report::{Counterexample, Fault, Rejected, Report, Verdict};
use sample::Sampler;
#[cfg(feature = "cli")]
use smt::Prover;
#[cfg(feature = "cli")]
pub use smt::has_z3;
use trial::Trial;

/// However many shapes share a size's samples, each gets this many.
const LEAST_SAMPLES: usize = 6;
/// Draws for each wanted sample, before a guard is given up on.
const DRAWS_PER_SAMPLE: usize = 12;
/// The same, in all, for a guard that no draw has met yet.
const DRAWS_TO_MEET_GUARD: usize = 4000;

/// How hard to try.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// Inputs that meet the guard, for each bit size.
    pub samples: usize,
    /// Every input is tried when the guard leaves at most two to the power of this many.
    pub exhaustive_bits: u32,
    /// The most combinations of vector and matrix sizes. A rule with more is not proved.
    pub shapes: usize,
    /// How long z3 gets for one question, on an idle core. With `None`, or without the `cli` feature, it is not asked.
    pub proof_time: Option<Duration>,
    /// Whether to look for freedoms that are declared and not needed.
    pub find_unneeded: bool,
    /// Where the random inputs start.
    pub seed: u64,
}

impl Settings {
    /// Seeded tests alone, whose verdict is the same on every machine.
    pub const TESTS: Self =
        Self { samples: 1500, exhaustive_bits: 12, shapes: 48, proof_time: None, find_unneeded: false, seed: 0 };
    /// All that `eggshade rules check` does.
    pub const PROOFS: Self = Self {
        samples: 3000,
        exhaustive_bits: 16,
        shapes: 1024,
        proof_time: Some(Duration::from_secs(2)),
        find_unneeded: true,
        seed: 0,
    };
}

/// Checks a rule at every bit size and shape that it claims.
pub fn check(rule: &Rule, settings: &Settings) -> Report {
    let (cases, complete) = typings::cases(rule, settings);
    let mut prover = Prover::new(settings.proof_time);
    let mut report = |tested: Vec<Verdict>, needs, is_urgent| {
        let verdicts = prover.improve(&cases, tested, needs, is_urgent);
        Report::new(cases.iter().map(Case::sizes).zip(verdicts), complete)
    };
    let refuted = |(trial, sample): Failed<'_>| trial.refute(sample).unwrap_or(Verdict::Tested);
    let tested = tests(&cases, rule.needs, settings).map(|outcome| outcome.unwrap_or_else(refuted));
    let mut found = report(tested.collect(), rule.needs, true);
    if settings.find_unneeded && found.verdict.passes() {
        // The widest freedom goes first, so that what is left is the weakest claim that holds.
        for freedom in rule.needs.iter().collect::<Vec<_>>().into_iter().rev() {
            let needs = rule.needs - found.unneeded - freedom;
            let Ok(tested) = tests(&cases, needs, settings).collect() else { continue };
            let without = report(tested, needs, false).verdict;
            found.unneeded.set(freedom, without.is_proved() || without == found.verdict);
        }
    }
    found
}

/// Whether a rule passes the tests alone; or the first input that refutes it, a scalar for each lane of each variable.
/// This is quick for a wrong rule.
pub fn passes_tests(rule: &Rule, settings: &Settings) -> Result<bool, Vec<Scalar>> {
    let (cases, _) = typings::cases(rule, &Settings { proof_time: None, ..*settings });
    let mut outcomes = tests(&cases, rule.needs, settings);
    outcomes.try_fold(false, |fires, outcome| Ok(outcome.map_err(|(_, input)| input)?.passes() || fires))
}

/// Runs the seeded tests that users' rules must pass before they touch a shader.
pub fn screen(rules: &[Rule]) -> Result<(), Rejected> {
    rules.iter().try_for_each(|rule| match check(rule, &Settings::TESTS).verdict {
        verdict if verdict.passes() => Ok(()),
        verdict => Err(Rejected { name: rule.name.clone(), file: rule.file.to_string(), line: rule.line, verdict }),
    })
}

/// An input on which a rule is wrong.
type Failed<'a> = (Trial<'a>, Vec<Scalar>);

/// The outcome of the tests in each case, as it is asked for.
fn tests<'a>(
    cases: &'a [Case<'a>],
    needs: Freedoms,
    settings: &Settings,
) -> impl Iterator<Item = Result<Verdict, Failed<'a>>> {
    // Over the reals, all bit sizes are one.
    let over_reals = needs.contains(Freedoms::REASSOC);
    cases.iter().zip(0..).map(move |(case, index)| {
        let sharing = cases.iter().filter(|other| over_reals || other.has_sizes_of(case)).count();
        let wanted = (settings.samples / sharing.max(case.inputs.len() / 4)).max(LEAST_SAMPLES);
        let domains = (!over_reals).then(|| domain::all_inputs(case, 1 << settings.exhaustive_bits)).flatten();
        test(Trial::new(case, needs), wanted, domains.as_deref(), settings.seed.wrapping_add(index))
    })
}

/// Tries all of `domains`, or else `wanted` random inputs.
fn test<'a>(
    trial: Trial<'a>,
    wanted: usize,
    domains: Option<&[Vec<Scalar>]>,
    seed: u64,
) -> Result<Verdict, Failed<'a>> {
    let mut sampler = Sampler::new(trial.case, trial.needs, seed);
    let mut met = 0;
    for draw in 0.. {
        let limit = if met == 0 { DRAWS_TO_MEET_GUARD } else { wanted * DRAWS_PER_SAMPLE };
        let sample = match domains {
            Some(domains) => domain::numbered(domains, draw),
            None => (met < wanted && draw < limit).then(|| sampler.draw()),
        };
        let Some(sample) = sample else { break };
        match trial.run(&sample, met) {
            Ok(false) => {}
            Ok(true) => {
                met += 1;
                sampler.remember(sample);
            }
            Err(_) => return Err((trial, sample)),
        }
    }
    Ok(match met {
        0 => Verdict::Unmet,
        _ if domains.is_some() => Verdict::Proved,
        _ => Verdict::Tested,
    })
}

/// Without the `cli` feature there is no z3, and what the tests found stands.
#[cfg(not(feature = "cli"))]
struct Prover;

#[cfg(not(feature = "cli"))]
impl Prover {
    fn new(_: Option<Duration>) -> Self {
        Self
    }

    fn improve(&mut self, _: &[Case<'_>], tested: Vec<Verdict>, _: Freedoms, _: bool) -> Vec<Verdict> {
        tested
    }
}
