//! What a preshader would take from a shader, for those who would rather move it by hand.

use std::fmt;

use indexmap::IndexMap;
use serde::Serialize;

use super::draft::{Draft, Moved};
use super::names::{Meaning, Names};
use crate::ir::Stage;

/// Work that is the same in all invocations, and what it costs.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Advice {
    /// The values, dearest first.
    pub values: Vec<UniformWork>,
    /// How many instructions a preshader saves, beyond what eggshade saves without one.
    pub instructions: f64,
    /// The size of its block.
    pub bytes: u32,
}

/// One value that the application could compute. It displays as a sentence.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct UniformWork {
    /// The value, in the source's names.
    pub expression: String,
    /// Its line, if the module says so.
    pub line: Option<u32>,
    /// Whether the work is dividing by the value, and not computing it.
    pub is_divisor: bool,
    /// The stage that repeats it.
    #[serde(skip)]
    pub stage: Stage,
    /// About how many instructions it costs the input.
    pub instructions: f64,
}

/// The values that have left a draft. Regrouping makes uniform work that the input never did, such as `a * b` from
/// `a * (b * x)`, so the shares are scaled to add up to no more than the instructions `saved` in all.
pub(super) fn uniform_work(draft: &Draft, names: &Names, saved: f64) -> Vec<UniformWork> {
    let scale = (saved / draft.moved.iter().map(|moved| moved.saving).sum::<f64>()).min(1.0);
    let mut values: IndexMap<_, UniformWork> = IndexMap::new();
    for &Moved { term, is_division: is_divisor, stage, saving } in &draft.moved {
        let meaning = names.meaning(term, &draft.terms);
        let Meaning { whole, line, .. } = meaning.clone();
        let expression = if is_divisor { meaning.scalar().text } else { whole.text };
        let work = UniformWork { expression: expression.clone(), line, is_divisor, stage, instructions: 0.0 };
        values.entry((expression, is_divisor, stage)).or_insert(work).instructions += saving * scale;
    }
    let mut values: Vec<UniformWork> = values.into_values().filter(|work| work.instructions >= 0.5).collect();
    values.sort_by(|a, b| b.instructions.total_cmp(&a.instructions));
    values
}

fn instructions(count: f64) -> String {
    format!("{} instruction{}", count.round(), if count.round() == 1.0 { "" } else { "s" })
}

impl fmt::Display for UniformWork {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let each = match self.stage {
            Stage::Vertex => "vertex",
            Stage::Fragment => "pixel",
            Stage::Compute | Stage::Other => "invocation",
        };
        if let Some(line) = self.line {
            write!(f, "line {line}: ")?;
        }
        let (expression, cost) = (crate::diagnostic::printable(&self.expression), instructions(self.instructions));
        match self.is_divisor {
            true => write!(f, "the divisor `{expression}` is the same for every {each}, so a multiply can save {cost}"),
            false => write!(f, "`{expression}` is the same for every {each}: {cost}"),
        }
    }
}

/// A line for each of the dearest values, and one for the whole.
impl fmt::Display for Advice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 8;
        let (shown, others) = self.values.split_at(self.values.len().min(SHOWN));
        shown.iter().try_for_each(|work| writeln!(f, "{work}"))?;
        if !others.is_empty() {
            writeln!(f, "{} more: {}", others.len(), instructions(others.iter().map(|work| work.instructions).sum()))?;
        }
        write!(
            f,
            "with --preshader, a block of {} bytes saves a further {}",
            self.bytes,
            instructions(self.instructions)
        )
    }
}
