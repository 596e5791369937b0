//! Reading egg's proofs as lists of steps, in time linear in their shared size.
//!
//! ```text
//! egg:    (fsat [(fneg (fmul a b)), neg-into-mul => (fmul (fneg a) b)])
//! steps:  neg-into-mul: (fneg (fmul a b)) => (fmul (fneg a) b)
//! ```
//!
//! With explanations on, an id names one term: `id_to_node` gives its top, and `find` its class.

use std::collections::BinaryHeap;
use std::rc::Rc;

use egg::{Id, TreeTerm};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::egraph::saturate::{COMMUTING, EGraph, sorted};
use crate::ir::{Mode, Node, Op, Type};
use crate::pipeline::StageRecord;
use crate::rules::{Pattern, Rule};

/// More nodes than a rule's two sides or a regrouped chain has.
const MAX_TOUCHED: usize = 96;

/// One use of a rule, on a part of the expression.
#[derive(Clone, Copy, Debug)]
pub(super) struct Step {
    pub rule: &'static str,
    /// Whether it goes from the rule's right side to its left.
    pub backward: bool,
    pub from: Id,
    pub to: Id,
}

/// Why two terms are equal.
#[derive(Debug)]
pub(super) struct Proof {
    pub ends: [Id; 2],
    /// The steps that no earlier proof has. Swapping commutative operands is no step.
    pub steps: Vec<Step>,
    /// Whether it also rests on steps of an earlier proof.
    pub shares: bool,
}

/// A proof for each output of a finished stage.
pub(super) fn prove_stage(record: &mut StageRecord<'_>) -> Vec<Proof> {
    let before = record.saturation.load(&record.function.graph, record.before);
    let after = record.extraction.terms(record.saturation, &record.function.graph);
    prove(&mut record.saturation.egraph, &before.into_iter().zip(after).map(Into::into).collect::<Vec<_>>())
}

/// A proof for each pair of equal terms.
pub(super) fn prove(egraph: &mut EGraph, pairs: &[[Id; 2]]) -> Vec<Proof> {
    egraph.rebuild();
    // Each question costs egg a pass over the e-graph, so it gets just one: why two lists of terms are equal.
    let [left, right] = [0, 1].map(|side| {
        let mut link =
            |args: &[Id]| egraph.add_uncanonical(Node::new(Op::Undef, Type::I32, args, Mode::FREE, u64::MAX));
        let end = link(&[]);
        pairs.iter().rev().fold(end, |rest, pair| link(&[pair[side], rest]))
    });
    let explanation = egraph.explain_id_equivalence(left, right);
    let mut reader = Reader { egraph, seen: FxHashMap::default(), proofs: Vec::new() };
    let mut list = &explanation.explanation_trees;
    for &ends in pairs {
        let children = &list[list.len() - 1].child_proofs;
        reader.proofs.push(Proof { ends, steps: Vec::new(), shares: false });
        reader.sequence(&children[0]);
        list = &children[1];
    }
    reader.proofs
}

/// The first and last form of a term that is being rewritten.
#[derive(Clone, Copy)]
struct Span {
    first: Id,
    last: Id,
    has_steps: bool,
}

struct Reader<'a> {
    egraph: &'a mut EGraph,
    /// Each part that was read, and for which proof.
    seen: FxHashMap<*const TreeTerm<Node>, (Span, usize)>,
    proofs: Vec<Proof>,
}

impl Reader<'_> {
    fn sequence(&mut self, terms: &[Rc<TreeTerm<Node>>]) -> Span {
        let mut span = self.term(&terms[0], None);
        for term in &terms[1..] {
            let next = self.term(term, Some(span.last));
            (span.last, span.has_steps) = (next.last, span.has_steps || next.has_steps);
        }
        span
    }

    fn term(&mut self, term: &Rc<TreeTerm<Node>>, previous: Option<Id>) -> Span {
        let current = self.proofs.len() - 1;
        if let Some(&(span, owner)) = self.seen.get(&Rc::as_ptr(term)) {
            self.proofs[current].shares |= span.has_steps && owner != current;
            return span;
        }
        let (mut first, mut last, mut has_steps) = (term.node, term.node, false);
        for (at, child) in term.child_proofs.iter().enumerate() {
            let span = self.sequence(child);
            (first.args_mut()[at], last.args_mut()[at]) = (span.first, span.last);
            has_steps |= span.has_steps;
        }
        let [first, last] = [first, last].map(|node| self.egraph.add_uncanonical(node));
        let rule = term.forward_rule.or(term.backward_rule).map(|rule| rule.as_str());
        if let Some((rule, from)) = rule.filter(|&rule| rule != COMMUTING).zip(previous) {
            self.proofs[current].steps.push(Step { rule, backward: term.backward_rule.is_some(), from, to: first });
            has_steps = true;
        }
        let span = Span { first, last, has_steps };
        self.seen.insert(Rc::as_ptr(term), (span, current));
        span
    }
}

impl Step {
    /// The same step in its rule's direction.
    pub fn forward(self) -> Self {
        if self.backward { Self { backward: false, from: self.to, to: self.from, ..self } } else { self }
    }

    /// The terms at the top of `from` and of `to` that the step took apart or built. Below them lie the values that
    /// the rule's variables stood for. Folding a constant has no `rule`.
    pub fn touched(&self, egraph: &EGraph, rule: Option<&Rule>) -> [Vec<Id>; 2] {
        let reach = |rule: &Rule| if rule.chain { [MAX_TOUCHED; 2] } else { [&rule.lhs, &rule.rhs].map(depth) };
        let mut depths = rule.map_or([1, 1], reach);
        if self.backward {
            depths.reverse();
        }
        let mut touched = [Vec::new(), Vec::new()];
        let mut operands: [FxHashSet<Id>; 2] = Default::default();
        // Operands are older than their users, so with the newest first a shared value is seen from both sides in time.
        let mut queue = BinaryHeap::from([(self.from, 0, depths[0]), (self.to, 1, depths[1])]);
        while let Some((term, side, depth)) = queue.pop().filter(|_| touched[0].len() + touched[1].len() < MAX_TOUCHED)
        {
            let class = egraph.find(term);
            let is_shared =
                operands[1 - side].contains(&class) || depth < depths[side] && class == egraph.find(self.from);
            if depth > 0 && !is_shared && !touched[side].contains(&term) {
                touched[side].push(term);
                let args = egraph.id_to_node(term).args();
                operands[side].extend(args.iter().map(|&arg| egraph.find(arg)));
                queue.extend(args.iter().map(|&arg| (arg, side, depth - 1)));
            }
        }
        touched
    }
}

/// How many levels a pattern spells out.
fn depth(pattern: &Pattern) -> usize {
    match pattern {
        Pattern::Op(_, operands) => 1 + operands.iter().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// A node in the one form that all its congruent forms share.
pub(super) fn canonical(egraph: &EGraph, node: &Node) -> Node {
    sorted(egraph, node.map(|arg| egraph.find(arg)))
}
