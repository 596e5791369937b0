//! A window on each e-graph, for the commands that explain and count rewrites.

use crate::egraph::extract::Extraction;
use crate::egraph::saturate::Saturation;
use crate::ir::{Function, Slot, Value};

/// Which operands an e-graph is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// Those that feed `Position`.
    Position,
    /// All others that may change.
    Rest,
}

/// One finished e-graph.
pub struct StageRecord<'a> {
    /// `"vectors"` or `"lanes"`.
    pub stage: &'static str,
    /// The function. Its graph holds `before` and `after`; its skeleton does not use `after` yet.
    pub function: &'a Function,
    /// The operands that `before` and `after` are for, in the same order.
    pub slots: &'a [Slot],
    /// What went in: the last stage's result, lowered.
    pub before: &'a [Value],
    /// What came out.
    pub after: &'a [Value],
    /// The e-graph, with explanations on. [`Saturation::load`] gives ids for egg to explain.
    pub saturation: &'a mut Saturation,
    /// The chosen nodes.
    pub extraction: &'a Extraction,
}

/// Watches the optimizer. Being watched turns egg's explanations on.
pub trait Observer {
    /// An e-graph is finished.
    fn stage(&mut self, record: StageRecord<'_>);

    /// An e-graph is finished that found nothing cheaper, so that nothing is taken from it.
    fn fruitless(&mut self, saturation: &Saturation);

    /// The stages since the last verdict were for this part of this function; their result was kept or dropped.
    fn verdict(&mut self, function: usize, part: Part, kept: bool);
}

/// Shows an observer a run whose outcome is known: only the functions that are `changed` keep anything.
pub(super) struct WithHindsight<'a> {
    pub observer: &'a mut dyn Observer,
    pub changed: &'a [bool],
}

impl Observer for WithHindsight<'_> {
    fn stage(&mut self, record: StageRecord<'_>) {
        self.observer.stage(record);
    }

    fn fruitless(&mut self, saturation: &Saturation) {
        self.observer.fruitless(saturation);
    }

    fn verdict(&mut self, function: usize, part: Part, kept: bool) {
        self.observer.verdict(function, part, kept && self.changed[function]);
    }
}
