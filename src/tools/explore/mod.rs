//! Explaining rewrites, and exploring how rules interact.
//!
//! Proofs come from egg. [`explain`] prints them for one shader; a [`Trace`] counts them, for [`Statistics`], for
//! [`Ablation`] and for [`Relations`]. [`Comparison`] needs none: it compares two sets of figures.

mod ablation;
mod comparison;
mod difference;
mod edits;
mod equality;
mod example;
mod explanation;
mod infix;
mod picture;
mod proof;
mod relations;
mod source;
mod statistics;
mod terms;
mod trace;
mod watch;

pub use ablation::{Ablation, Pair, Reach, Trials, Worth};
pub use comparison::{
    CONFIDENCE, Change, Comparison, Figures, Interval, Measure, Spread, Summary, Verdict, mean_interval,
};
pub use edits::{Edit, Expression};
pub use equality::{Equality, Meeting, PairError, explain_equality};
pub use explanation::{Explanation, Output, Rewriting, explain};
pub use picture::Picture;
pub use relations::{Derived, Enabling, Relations, Undoing};
pub use statistics::{RuleStatistics, Statistics};
pub use terms::{Definition, Rewrite};
pub use trace::Trace;
pub use watch::{Cost, optimized};
