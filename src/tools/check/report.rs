//! What the checker found.

use std::fmt;

use indexmap::IndexMap;
use serde::Serialize;

use crate::ir::Freedoms;

/// How far a rule can be trusted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// True of every input: by z3, or by trying them all.
    Proved,
    /// An identity of the real numbers by z3, and tested on zeros, infinities and NaN.
    ProvedOverReals,
    /// True of every input tried.
    Tested,
    /// No input was found for which the rule fires and its left side is defined.
    Unmet,
    /// False.
    Refuted(Box<Counterexample>),
}

impl Verdict {
    /// Whether the rule may be used.
    pub fn passes(&self) -> bool {
        self.is_proved() || *self == Self::Tested
    }

    /// Whether it is proved, exactly or over the reals.
    pub fn is_proved(&self) -> bool {
        matches!(self, Self::Proved | Self::ProvedOverReals)
    }

    /// Whether there is a counterexample.
    pub fn is_refuted(&self) -> bool {
        matches!(self, Self::Refuted(_))
    }

    /// The verdict in a few words.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Proved => "proved",
            Self::ProvedOverReals => "proved over the reals",
            Self::Tested => "tested",
            Self::Unmet => "unmet",
            Self::Refuted(_) => "refuted",
        }
    }

    /// The verdict on a rule that has both among its cases. A case in which it never fires does no harm.
    fn and(self, other: Self) -> Self {
        let doubt = |verdict: &Self| match verdict {
            Self::Unmet => 0,
            Self::Proved => 1,
            Self::ProvedOverReals => 2,
            Self::Tested => 3,
            Self::Refuted(_) => 4,
        };
        if doubt(&other) > doubt(&self) { other } else { self }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refuted(example) => write!(f, "refuted: {example}"),
            Self::Unmet => write!(f, "unmet: no input was found that fits its types and meets its guard"),
            passed => f.pad(passed.name()),
        }
    }
}

/// How two sides disagree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fault {
    /// Their values differ by more than the rule's freedoms allow.
    Differs,
    /// The left side is defined, and the right is not.
    Undefined,
    /// The freedoms allow it, but finite inputs that gave a finite result now give NaN.
    NewNan,
}

/// Inputs on which a rule is wrong, with both sides' values.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Counterexample {
    /// Each variable's name, value and type.
    pub inputs: Vec<(String, String, String)>,
    /// The left side's value.
    pub left: String,
    /// The right side's value.
    pub right: String,
    /// What is wrong.
    pub fault: Fault,
}

impl fmt::Display for Counterexample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let inputs: Vec<_> = self.inputs.iter().map(|(name, value, ty)| format!("?{name} = {value} ({ty})")).collect();
        let inputs = if inputs.is_empty() { String::new() } else { inputs.join(", ") + ": " };
        write!(f, "{inputs}the left side is {}, the right side {}", self.left, self.right)?;
        if self.fault == Fault::NewNan {
            write!(f, "; no freedom allows a new NaN from ordinary values")
        } else {
            Ok(())
        }
    }
}

/// All that the checker found about one rule.
#[derive(Clone, Debug)]
pub struct Report {
    /// The weakest verdict at any size.
    pub verdict: Verdict,
    /// The verdict at each combination of its variables' scalar types, such as `i16 i32`.
    pub sizes: IndexMap<String, Verdict>,
    /// Declared freedoms without which the verdict is as good.
    pub unneeded: Freedoms,
}

impl Report {
    /// `complete` says that the cases are all that the rule claims.
    pub(super) fn new(cases: impl Iterator<Item = (String, Verdict)>, complete: bool) -> Self {
        let mut sizes: IndexMap<String, Verdict> = IndexMap::new();
        for (size, verdict) in cases {
            let verdict = if verdict.is_proved() && !complete { Verdict::Tested } else { verdict };
            let so_far = sizes.entry(size).or_insert(Verdict::Unmet);
            *so_far = so_far.clone().and(verdict);
        }
        let verdict = sizes.values().cloned().fold(Verdict::Unmet, Verdict::and);
        Self { verdict, sizes, unneeded: Freedoms::empty() }
    }
}

/// A rule that did not pass [`screen`](super::screen).
#[derive(Clone, Debug, thiserror::Error)]
#[error("{file}.rules:{line}: rule `{name}` is {verdict}")]
pub struct Rejected {
    /// The rule's name.
    pub name: String,
    /// Its file, without directory or extension.
    pub file: String,
    /// Its line.
    pub line: usize,
    /// Why it did not pass.
    pub verdict: Verdict,
}
