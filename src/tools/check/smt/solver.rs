//! A z3 process, and its answers.

use std::collections::HashSet;
use std::io;
use std::time::Duration;

use easy_smt::{Context, ContextBuilder};

use super::query::Query;
use crate::ir::{Scalar, Type};

/// About what z3 counts in a second on an idle core. Limiting that count, and not the clock, gives a busy
/// machine the same verdicts.
const STEPS_PER_SECOND: f64 = 5e6;
/// Some of z3's work goes uncounted, so the clock still ends a question, after this many times its limit.
const PATIENCE: u32 = 12;
/// A busy machine can keep a process waiting for this long.
const LEAST_CLOCK: Duration = Duration::from_secs(1);
/// z3 can overrun even that. Its process ends after this many limits, for one rule.
const LIMITS_PER_RULE: u32 = 40;

pub(super) enum Answer {
    Impossible,
    Model(Vec<Scalar>),
    Unknown,
}

pub(super) struct Solver {
    context: Context,
    /// What was found impossible. Over the reals, all bit sizes and most freedoms ask the same questions.
    impossible: HashSet<String>,
}

impl Solver {
    pub fn start(time: Duration) -> io::Result<Self> {
        let lifetime = format!("-T:{}", (time * LIMITS_PER_RULE).as_secs().max(1));
        let arguments = ["-smt2", "-in", "pp.decimal=true", "pp.decimal_precision=40", &lifetime];
        let context = ContextBuilder::new().solver("z3").solver_args(arguments).build()?;
        let mut solver = Self { context, impossible: HashSet::new() };
        solver.send("(set-option :print-success false)")?;
        Ok(solver)
    }

    /// Looks for an input on which the rule fires and `goal` holds.
    pub fn ask(&mut self, query: &Query<'_>, goal: &str, time: Duration) -> io::Result<Answer> {
        let key = query.premises.concat() + goal;
        if self.impossible.contains(&key) {
            return Ok(Answer::Impossible);
        }
        self.send(&format!("(push) {} (assert {goal})", query.premises.join("\n")))?;
        let mut answer = Answer::Unknown;
        for (tactic, share) in query.theory.tactics() {
            let time = time.mul_f64(*share);
            let steps = ((time.as_secs_f64() * STEPS_PER_SECOND) as u32).max(1);
            let check =
                format!("(check-sat-using (try-for {tactic} {}))", (time * PATIENCE).max(LEAST_CLOCK).as_millis());
            self.send(&format!("(set-option :rlimit {steps}) {check} (set-option :rlimit 0)"))?;
            answer = match &*self.receive()? {
                "unsat" => Answer::Impossible,
                "sat" => self.model(&query.case.inputs)?.map_or(Answer::Unknown, Answer::Model),
                _ => continue,
            };
            break;
        }
        self.send("(pop)")?;
        if matches!(answer, Answer::Impossible) {
            self.impossible.insert(key);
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
