//! Asking z3 whether a case has a counterexample.
//!
//! Only `unsat` is trusted. A model is replayed through the tests, and refutes a rule only if they fail on it.

mod bits;
mod ieee;
mod query;
mod reals;

use std::collections::HashMap;
use std::io;
use std::time::Duration;

use easy_smt::{Context, ContextBuilder};

use super::Verdict;
use super::case::Case;
use super::trial::Trial;
use crate::ir::{Freedoms, Scalar, Type};
use query::{Query, Theory};

/// z3 can overrun its own time limit. Its process ends after this many such limits, for one rule.
const LIMITS_PER_RULE: u32 = 40;
/// A proof that takes too long is split by the values of its constants, if the guard leaves at most this many.
const MAX_SPLIT: usize = 130;
/// A proof that could be split gets this share of the time first.
const SHARE_BEFORE_SPLIT: u32 = 10;

/// Whether a `z3` program on the `PATH` answers.
pub fn has_z3() -> bool {
    Solver::start(Duration::from_secs(1)).is_ok()
}

/// Improves on the verdicts of tests, where z3 can.
pub(super) fn prove(cases: &[Case<'_>], mut verdicts: Vec<Verdict>, needs: Freedoms, time: Duration) -> Vec<Verdict> {
    if verdicts.iter().any(Verdict::is_refuted) {
        return verdicts;
    }
    let Ok(mut solver) = Solver::start(time) else { return verdicts };
    for (case, verdict) in cases.iter().zip(&mut verdicts).filter(|(_, verdict)| !verdict.is_proved()) {
        // If z3 dies or cannot read a question, what the tests found stands.
        let Ok(found) = solver.judge(&Trial::new(case, needs), verdict) else { break };
        *verdict = found;
        if verdict.is_refuted() {
            break;
        }
    }
    verdicts
}

#[derive(Clone)]
enum Answer {
    Impossible,
    Model(Vec<Scalar>),
    Unknown,
}

struct Solver {
    context: Context,
    time: Duration,
    /// Over the reals, all bit sizes ask the same questions.
    answered: HashMap<String, Answer>,
}

impl Solver {
    fn start(time: Duration) -> io::Result<Self> {
        let lifetime = format!("-T:{}", (time * LIMITS_PER_RULE).as_secs().max(1));
        let arguments = ["-smt2", "-in", "pp.decimal=true", "pp.decimal_precision=40", &lifetime];
        let context = ContextBuilder::new().solver("z3").solver_args(arguments).build()?;
        Ok(Self { context, time, answered: HashMap::new() })
    }

    fn judge(&mut self, trial: &Trial<'_>, tested: &Verdict) -> io::Result<Verdict> {
        let over_reals = trial.needs.contains(Freedoms::REASSOC);
        let theories: &[Theory] = if over_reals { &[Theory::Reals] } else { &[Theory::Outline, Theory::Ieee] };
        let mut queries: Vec<Query<'_>> =
            theories.iter().map(|&theory| Query::new(trial.case, trial.needs, theory)).collect();
        queries.dedup_by(|a, b| a.premises == b.premises);
        if *tested == Verdict::Unmet {
            match self.ask(&queries[queries.len() - 1], "true", self.time)? {
                Answer::Model(sample) if !matches!(trial.run(&sample, 0), Ok(false)) => {}
                Answer::Impossible => return Ok(Verdict::Unmet),
                // It may fire, but nothing has shown that it does.
                _ => return Ok(self.search(trial, &queries)?.filter(Verdict::is_refuted).unwrap_or(Verdict::Unmet)),
            }
        }
        Ok(self.search(trial, &queries)?.unwrap_or(Verdict::Tested))
    }

    /// A proof or a counterexample, from the first query that gives one.
    fn search(&mut self, trial: &Trial<'_>, queries: &[Query<'_>]) -> io::Result<Option<Verdict>> {
        for query in queries {
            match self.ask_in_parts(query)? {
                Answer::Impossible if query.theory == Theory::Reals => return Ok(Some(Verdict::ProvedOverReals)),
                Answer::Impossible => return Ok(Some(Verdict::Proved)),
                Answer::Model(sample) => {
                    if let Some(refuted) = trial.refute(sample) {
                        return Ok(Some(refuted));
                    }
                }
                Answer::Unknown => {}
            }
        }
        Ok(None)
    }

    /// Multiplying or dividing by an unknown power of two is hard, and by each known one easy.
    fn ask_in_parts(&mut self, query: &Query<'_>) -> io::Result<Answer> {
        let splits = query.splits();
        let first = self.ask(
            query,
            &query.failure,
            if splits.is_empty() { self.time } else { self.time / SHARE_BEFORE_SPLIT },
        )?;
        if splits.is_empty() || !matches!(first, Answer::Unknown) {
            return Ok(first);
        }
        let mut parts: Vec<String> = Vec::new();
        loop {
            match self.ask(query, &format!("(not (or false {}))", parts.join(" ")), self.time)? {
                Answer::Impossible => break,
                Answer::Model(sample) if parts.len() < MAX_SPLIT => parts.push(query.fixing(&splits, &sample)),
                _ => return self.ask(query, &query.failure, self.time),
            }
        }
        for part in parts {
            match self.ask(query, &format!("(and {part} {})", query.failure), self.time)? {
                Answer::Impossible => {}
                other => return Ok(other),
            }
        }
        Ok(Answer::Impossible)
    }

    /// Looks for an input on which the rule fires and `goal` holds.
    fn ask(&mut self, query: &Query<'_>, goal: &str, time: Duration) -> io::Result<Answer> {
        let key = query.premises.concat() + goal;
        if let Some(answer) = self.answered.get(&key) {
            return Ok(answer.clone());
        }
        self.context.push()?;
        for command in query.premises.iter().chain([&format!("(assert {goal})")]) {
            if self.send(command)? != "success" {
                return Err(io::Error::other(format!("z3 refused {command}")));
            }
        }
        let answer = match &*self.send(&format!(
            "(check-sat-using (try-for {} {}))",
            query.theory.tactic(),
            time.as_millis()
        ))? {
            "unsat" => Answer::Impossible,
            "sat" => self.model(&query.case.inputs)?.map_or(Answer::Unknown, Answer::Model),
            _ => Answer::Unknown,
        };
        self.context.pop()?;
        if query.theory == Theory::Reals && !matches!(answer, Answer::Model(_)) {
            self.answered.insert(key, answer.clone());
        }
        Ok(answer)
    }

    fn send(&mut self, command: &str) -> io::Result<String> {
        self.context.raw_send(self.context.atom(command))?;
        let reply = self.context.raw_recv()?;
        Ok(self.context.display(reply).to_string())
    }

    fn model(&mut self, inputs: &[Type]) -> io::Result<Option<Vec<Scalar>>> {
        let mut sample = Vec::new();
        for (index, &ty) in inputs.iter().enumerate() {
            sample.push(read_value(&self.send(&format!("(eval x{index} :completion true)"))?, ty));
        }
        Ok(sample.into_iter().collect())
    }
}

/// Reads `#x1f`, `#b1`, `1.5` or `(- 0.333?)`.
fn read_value(text: &str, ty: Type) -> Option<Scalar> {
    match text.split_at_checked(2) {
        Some(("#x", digits)) => u64::from_str_radix(digits, 16).ok().map(|bits| Scalar::new(ty, bits)),
        Some(("#b", digits)) => u64::from_str_radix(digits, 2).ok().map(|bits| Scalar::new(ty, bits)),
        _ => text.replace(['(', ')', ' ', '?'], "").parse().ok().map(|number| Scalar::from_float(ty, number)),
    }
}
