//! Counting the small expressions that rules make on their way, and that no result keeps.
//!
//! `(a & b) | (a & c)` may become `(a & b) | a` once `c` is known. If no rule simplifies that, it is not chosen, so the
//! optimized shader does not show what is missing. The e-graph does.

use egg::Id;
use rustc_hash::FxHashSet;

use super::census::Site;
use super::range::Range;
use super::term::Term;
use crate::egraph::saturate::{EGraph, Saturation};
use crate::ir::{Freedoms, Node, Op, Stage};
use crate::pipeline::{Observer, Part, StageRecord};

/// How many forms of one operand are looked into.
const MAX_FORMS: usize = 3;
/// How many of a node's operands are looked into at once.
const MAX_OPENED: usize = 2;

/// The expressions in the e-graphs of one shader, each once.
pub(super) struct Midway<'a> {
    pub sites: Vec<Site>,
    seen: FxHashSet<Site>,
    like_stage: &'a dyn Fn(Stage) -> Stage,
}

impl<'a> Midway<'a> {
    /// `like_stage` gives the stage under which each is counted.
    pub fn new(like_stage: &'a dyn Fn(Stage) -> Stage) -> Self {
        Self { sites: Vec::new(), seen: FxHashSet::default(), like_stage }
    }
}

impl Observer for Midway<'_> {
    fn stage(&mut self, record: StageRecord<'_>) {
        let (egraph, stage) = (&record.saturation.egraph, (self.like_stage)(record.function.stage));
        let written = record.saturation.written();
        for root in egraph.classes().filter(|class| !class.data.specialized).flat_map(|class| terms_of(&class.nodes)) {
            for (term, granted) in expressions(egraph, root, &written) {
                let (term, mut ranges) = (term.sorted(), smallvec::SmallVec::new());
                let classes = term.distinct_variables();
                for class in classes.iter().map(|&number| &egraph[Id::from(number as usize)].data) {
                    ranges.push(Range::of(&class.facts, class.ty().scalar()));
                }
                let site = Site { term: term.renumbered(&classes), granted, stage, shared: 0, ranges };
                self.sites.extend((!classes.is_empty() && self.seen.insert(site.clone())).then_some(site));
            }
        }
    }

    fn fruitless(&mut self, _: &Saturation) {}

    fn verdict(&mut self, _: usize, _: Part, _: bool) {}
}

fn terms_of(nodes: &[Node]) -> impl Iterator<Item = &Node> {
    nodes.iter().filter(|node| node.op.is_lanewise() && node.op != Op::Bitcast && !node.ty.is_matrix())
}

/// A node alone, and with some of its operands spelled out, each with what all its operations may use. What is all
/// `written` in the source is left to the harvest of results, which knows the parts that other code shares.
fn expressions(egraph: &EGraph, root: &Node, written: &FxHashSet<Node>) -> Vec<(Term, Freedoms)> {
    let atom = |&id: &Id| {
        let class = &egraph[id];
        let variable = Term::Variable(class.data.ty().scalar(), usize::from(class.id) as u32);
        class.data.facts.constant().map_or(variable, Term::from)
    };
    let mut found =
        vec![(root.args().iter().map(atom).collect::<Vec<_>>(), root.mode.usable, 0, !written.contains(root))];
    for (at, &arg) in root.args().iter().enumerate().filter(|&(_, &arg)| !egraph[arg].data.specialized) {
        let open: Vec<_> = found.iter().filter(|(_, _, opened, _)| *opened < MAX_OPENED).cloned().collect();
        for inner in terms_of(&egraph[arg].nodes).take(MAX_FORMS) {
            for (mut operands, granted, opened, is_new) in open.iter().cloned() {
                operands[at] = Term::Op(inner.op, inner.ty.scalar(), inner.args().iter().map(atom).collect());
                found.push((operands, granted & inner.mode.usable, opened + 1, is_new || !written.contains(inner)));
            }
        }
    }
    let made = found.into_iter().filter(|&(.., is_new)| is_new);
    made.map(|(operands, granted, ..)| (Term::Op(root.op, root.ty.scalar(), operands), granted)).collect()
}
