//! The rule checker: tests a rule on seeded inputs, and proves it with z3.
//!
//! ```
//! use eggshade::check::{Settings, Verdict, check};
//!
//! let mut set = eggshade::rules::RuleSet::default();
//! let rules = set.add_text("mine", "(rule add-zero (fadd ?a 0.0) ?a)").unwrap();
//! let Verdict::Refuted(example) = check(&rules[0], &Settings::TESTS).verdict else { panic!() };
//! assert_eq!(example.to_string(), "?a = -0.0 (f32): the left side is 0.0, the right side -0.0");
//! ```

mod case;
mod edges;
mod precise;
mod report;
mod sample;
#[cfg(feature = "cli")]
mod smt;
mod trial;
mod typings;

use std::time::Duration;

use crate::ir::Freedoms;
use crate::rules::Rule;
use case::Case;
pub use edges::Edges;
pub use report::{Counterexample, Fault, Rejected, Report, Verdict};
use sample::Sampler;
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
    /// Every input is tried when there are at most this many bits of them.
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
        proof_time: Some(Duration::from_secs(5)),
        find_unneeded: true,
        seed: 0,
    };
}

/// Checks a rule at every bit size and shape that it claims.
pub fn check(rule: &Rule, settings: &Settings) -> Report {
    let (cases, complete) = typings::cases(rule, settings);
    let granting = |needs| Report::new(cases.iter().map(Case::sizes).zip(judge(&cases, needs, settings)), complete);
    let mut report = granting(rule.needs);
    if settings.find_unneeded && report.verdict.passes() {
        // The widest freedom goes first, so that what is left is the weakest claim that holds.
        for freedom in rule.needs.iter().collect::<Vec<_>>().into_iter().rev() {
            let without = granting(rule.needs - report.unneeded - freedom).verdict;
            report.unneeded.set(freedom, without.is_proved() || without == report.verdict);
        }
    }
    report
}

/// Runs the seeded tests that users' rules must pass before they touch a shader.
pub fn screen(rules: &[Rule]) -> Result<(), Rejected> {
    rules.iter().try_for_each(|rule| match check(rule, &Settings::TESTS).verdict {
        verdict if verdict.passes() => Ok(()),
        verdict => Err(Rejected { name: rule.name.clone(), file: rule.file.to_string(), line: rule.line, verdict }),
    })
}

/// A verdict for each case.
fn judge(cases: &[Case<'_>], needs: Freedoms, settings: &Settings) -> Vec<Verdict> {
    let tested = cases.iter().zip(0..).map(|(case, index)| {
        let sharing = cases.iter().filter(|other| other.has_sizes_of(case)).count();
        let wanted = (settings.samples / sharing.max(case.inputs.len() / 4)).max(LEAST_SAMPLES);
        test(&Trial::new(case, needs), wanted, settings.exhaustive_bits, settings.seed.wrapping_add(index))
    });
    let verdicts = tested.collect();
    #[cfg(feature = "cli")]
    if let Some(time) = settings.proof_time {
        return smt::prove(cases, verdicts, needs, time);
    }
    verdicts
}

fn test(trial: &Trial<'_>, wanted: usize, exhaustive_bits: u32, seed: u64) -> Verdict {
    let inputs = &trial.case.inputs;
    let bits: u32 = inputs.iter().map(|ty| u32::from(ty.bits)).sum();
    let exhaustive = bits <= exhaustive_bits && !trial.needs.contains(Freedoms::REASSOC);
    let mut sampler = Sampler::new(trial.case, trial.needs, seed);
    let mut met = 0;
    for draw in 0.. {
        let limit = if met == 0 { DRAWS_TO_MEET_GUARD } else { wanted * DRAWS_PER_SAMPLE };
        let sample = match exhaustive {
            true if draw < 1 << bits => sample::numbered(inputs, draw as u64),
            false if met < wanted && draw < limit => sampler.draw(),
            _ => break,
        };
        match trial.run(&sample, met) {
            Ok(false) => {}
            Ok(true) => {
                met += 1;
                sampler.remember(sample);
            }
            Err(_) => return trial.refute(sample).unwrap_or(Verdict::Tested),
        }
    }
    match met {
        0 => Verdict::Unmet,
        _ if exhaustive => Verdict::Proved,
        _ => Verdict::Tested,
    }
}
