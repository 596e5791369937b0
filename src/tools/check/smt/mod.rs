//! Asking z3 whether a case has a counterexample.
//!
//! Only `unsat` is trusted. A model is replayed through the tests, and refutes a rule only if they fail on it.
//!
//! Nearly every question is answered at once or never, so each way to ask gets a glance before any gets its full time.

mod bits;
mod ieee;
mod query;
mod reals;
mod solver;
mod split;

use std::io;
use std::time::Duration;

use super::Verdict;
use super::case::Case;
use super::trial::Trial;
use crate::ir::Freedoms;
use query::{Query, Theory};
use solver::{Answer, Solver};
use split::{Fixed, split};

/// A glance takes this part of the time for a question.
const GLANCES_PER_LIMIT: u32 = 20;
/// A proof is split by at most this many inputs.
const MAX_SPLITS: usize = 2;
/// After this many cases of a rule have run out of time, the others are not tried.
const MAX_TIMEOUTS: usize = 3;

/// Whether a `z3` program on the `PATH` answers.
pub fn has_z3() -> bool {
    Solver::start(Duration::from_secs(1)).is_ok()
}

/// The proofs of one rule. z3 is started when the first is needed.
pub(super) struct Prover {
    time: Option<Duration>,
    solver: Option<Solver>,
}

/// How a search for a counterexample ended.
enum Outcome {
    Decided(Verdict),
    /// z3 knows too little about the operations: its counterexample is none.
    Spurious,
    OutOfTime,
}

impl Prover {
    pub fn new(time: Option<Duration>) -> Self {
        Self { time, solver: None }
    }

    /// Improves on the verdicts of tests, where z3 can. Unless it `is_urgent`, each case gets only a glance, and the
    /// first that is not proved is the last.
    pub fn improve(
        &mut self,
        cases: &[Case<'_>],
        mut verdicts: Vec<Verdict>,
        needs: Freedoms,
        is_urgent: bool,
    ) -> Vec<Verdict> {
        let Some(limit) = self.time.filter(|_| !verdicts.iter().any(Verdict::is_refuted)) else { return verdicts };
        let fires = verdicts.iter().any(Verdict::passes);
        let mut open: Vec<_> = cases.iter().zip(&mut verdicts).filter(|(_, verdict)| !verdict.is_proved()).collect();
        // What is too hard at one size is harder still at the next, and is only glanced at there.
        open.sort_by_key(|(case, _)| case.inputs.iter().map(|ty| usize::from(ty.bits)).sum::<usize>());
        // Over the reals, the next size asks the very same question.
        let most_timeouts = if needs.contains(Freedoms::REASSOC) { 1 } else { MAX_TIMEOUTS };
        let (mut timeouts, mut is_over) = (0, false);
        for (case, verdict) in open {
            if !is_over && self.solver.is_none() {
                self.solver = Solver::start(limit).ok();
            }
            // A case that no test met may still fire, unless z3 shows otherwise.
            let is_met = std::mem::replace(verdict, if fires { Verdict::Tested } else { Verdict::Unmet }).passes();
            let Some(solver) = self.solver.as_mut().filter(|_| !is_over) else { continue };
            let (glance, trial) = (limit / GLANCES_PER_LIMIT, Trial::new(case, needs));
            let mut search = Search { solver, trial, glance, limit: (is_urgent && timeouts == 0).then_some(limit) };
            match search.judge(is_met, fires) {
                Ok(Outcome::Decided(found)) => *verdict = found,
                Ok(Outcome::Spurious) => *verdict = Verdict::Tested,
                Ok(Outcome::OutOfTime) => (*verdict, timeouts) = (Verdict::Tested, timeouts + 1),
                // If z3 dies or cannot read a question, what the tests found stands.
                Err(_) => (self.solver, is_over) = (None, true),
            }
            is_over |= verdict.is_refuted() || timeouts == most_timeouts || (!is_urgent && *verdict == Verdict::Tested);
        }
        verdicts
    }
}

/// The search for a counterexample in one case.
struct Search<'a> {
    solver: &'a mut Solver,
    trial: Trial<'a>,
    glance: Duration,
    /// The time for a question that a glance did not answer.
    limit: Option<Duration>,
}

impl Search<'_> {
    fn theories(&self) -> &'static [Theory] {
        if self.trial.needs.contains(Freedoms::REASSOC) { &[Theory::Reals] } else { &[Theory::Outline, Theory::Ieee] }
    }

    /// `fires` says that tests met the guard in some case of the rule.
    fn judge(&mut self, is_met: bool, fires: bool) -> io::Result<Outcome> {
        if !is_met {
            let guard = Query::of_guard(self.trial.case, self.theories()[self.theories().len() - 1]);
            match self.solver.ask(&guard, "true", self.limit.unwrap_or(self.glance))? {
                Answer::Model(sample) if !matches!(self.trial.run(&sample, 0), Ok(false)) => {}
                Answer::Impossible => return Ok(Outcome::Decided(Verdict::Unmet)),
                // This case may fire too, so the rule is proved only if it is.
                _ if fires => {}
                // Nothing has shown that the rule ever fires on a defined value.
                _ => {
                    return Ok(match self.within(&[])? {
                        Outcome::Decided(refuted) if refuted.is_refuted() => Outcome::Decided(refuted),
                        _ => Outcome::Decided(Verdict::Unmet),
                    });
                }
            }
        }
        self.within(&[])
    }

    /// A proof for all inputs of one part, or a counterexample.
    fn within(&mut self, part: &[Fixed]) -> io::Result<Outcome> {
        let Trial { case, needs, .. } = self.trial;
        let mut open: Vec<Query<'_>> =
            self.theories().iter().map(|&theory| Query::new(case, needs, theory, part)).collect();
        open.dedup_by(|a, b| a.premises == b.premises);
        if let Some(outcome) = self.ask_each(&mut open, self.glance)? {
            return Ok(outcome);
        }
        let Some(limit) = self.limit else { return Ok(Outcome::OutOfTime) };
        let Some(parts) = (part.len() < MAX_SPLITS).then(|| split(case, part)).flatten() else {
            return Ok(self.ask_each(&mut open, limit)?.unwrap_or(Outcome::OutOfTime));
        };
        for fixed in parts {
            match self.within(&[part, &[fixed]].concat())? {
                Outcome::Decided(verdict) if verdict.is_proved() => {}
                other => return Ok(other),
            }
        }
        Ok(self.proved())
    }

    /// The outcome of the first query that has one. Those that ran out of time stay `open`.
    fn ask_each(&mut self, open: &mut Vec<Query<'_>>, time: Duration) -> io::Result<Option<Outcome>> {
        for query in std::mem::take(open) {
            match self.solver.ask(&query, &query.failure, time)? {
                Answer::Impossible => return Ok(Some(self.proved())),
                Answer::Model(sample) if let Some(refuted) = self.trial.refute(sample.clone()) => {
                    return Ok(Some(Outcome::Decided(refuted)));
                }
                Answer::Model(_) => {}
                Answer::Unknown => open.push(query),
            }
        }
        Ok(open.is_empty().then_some(Outcome::Spurious))
    }

    fn proved(&self) -> Outcome {
        Outcome::Decided(if self.theories() == [Theory::Reals] { Verdict::ProvedOverReals } else { Verdict::Proved })
    }
}
