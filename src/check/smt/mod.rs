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
use query::{Query, Theory, fixing};

/// About what z3 counts in a second on an idle core. Limiting that count, and not the clock, gives a busy
/// machine the same verdicts.
const STEPS_PER_SECOND: f64 = 5e6;
/// Some of z3's work goes uncounted, so the clock still ends a question, after this many times its limit.
const PATIENCE: u32 = 12;
/// z3 can overrun even that. Its process ends after this many limits, for one rule.
const LIMITS_PER_RULE: u32 = 120;
/// A proof that takes too long is split by the values of some inputs, if they have at most this many.
const MAX_SPLIT: usize = 64;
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
    let fires = verdicts.iter().any(Verdict::passes);
    for (case, verdict) in cases.iter().zip(&mut verdicts).filter(|(_, verdict)| !verdict.is_proved()) {
        // If z3 dies or cannot read a question, what the tests found stands.
        let Ok(found) = solver.judge(&Trial::new(case, needs), verdict, fires) else { break };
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
        let mut solver = Self { context, time, answered: HashMap::new() };
        solver.send("(set-option :print-success false)")?;
        Ok(solver)
    }

    /// `fires` says that tests met the guard in some case of the rule.
    fn judge(&mut self, trial: &Trial<'_>, tested: &Verdict, fires: bool) -> io::Result<Verdict> {
        let over_reals = trial.needs.contains(Freedoms::REASSOC);
        let theories: &[Theory] = if over_reals { &[Theory::Reals] } else { &[Theory::Outline, Theory::Ieee] };
        let mut queries: Vec<Query<'_>> =
            theories.iter().map(|&theory| Query::new(trial.case, trial.needs, theory)).collect();
        queries.dedup_by(|a, b| a.premises == b.premises);
        if *tested == Verdict::Unmet {
            let guard = Query::of_guard(trial.case, theories[theories.len() - 1]);
            match self.ask(&guard, "true", self.time)? {
                Answer::Model(sample) if !matches!(trial.run(&sample, 0), Ok(false)) => {}
                Answer::Impossible => return Ok(Verdict::Unmet),
                // This case may fire too, so the rule is proved only if it is.
                _ if fires => {}
                // Nothing has shown that the rule ever fires on a defined value.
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
        let (guard, mut parts) = (Query::of_guard(query.case, query.theory), Vec::new());
        loop {
            match self.ask(&guard, &format!("(not (or false {}))", parts.join(" ")), self.time)? {
                Answer::Impossible => break,
                Answer::Model(sample) if parts.len() < MAX_SPLIT => parts.push(fixing(&splits, &sample)),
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
        self.send(&format!("(push) {} (assert {goal})", query.premises.join("\n")))?;
        let mut answer = Answer::Unknown;
        for (tactic, share) in query.theory.tactics() {
            let time = time.mul_f64(*share);
            let steps = ((time.as_secs_f64() * STEPS_PER_SECOND) as u32).max(1);
            let check = format!("(check-sat-using (try-for {tactic} {}))", (time * PATIENCE).as_millis());
            self.send(&format!("(set-option :rlimit {steps}) {check} (set-option :rlimit 0)"))?;
            answer = match &*self.receive()? {
                "unsat" => Answer::Impossible,
                "sat" => self.model(&query.case.inputs)?.map_or(Answer::Unknown, Answer::Model),
                _ => continue,
            };
            break;
        }
        self.send("(pop)")?;
        if query.theory == Theory::Reals && !matches!(answer, Answer::Model(_)) {
            self.answered.insert(key, answer.clone());
        }
        Ok(answer)
    }

    fn send(&mut self, commands: &str) -> io::Result<()> {
        self.context.raw_send(self.context.atom(commands))
    }

    /// A complaint about any earlier command arrives here, before the answer that it would spoil.
    fn receive(&mut self) -> io::Result<String> {
        let reply = self.context.raw_recv()?;
        let reply = self.context.display(reply).to_string();
        if reply.starts_with("(error") || reply == "unsupported" { Err(io::Error::other(reply)) } else { Ok(reply) }
    }

    fn model(&mut self, inputs: &[Type]) -> io::Result<Option<Vec<Scalar>>> {
        self.send(&(0..inputs.len()).map(|index| format!("(eval x{index} :completion true)")).collect::<String>())?;
        let values = inputs.iter().map(|&ty| Ok(read_value(&self.receive()?, ty)));
        Ok(values.collect::<io::Result<Vec<_>>>()?.into_iter().collect())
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
