//! Reading one program of an e-graph as long sums and products.

use egg::Id;
use smallvec::SmallVec;

use super::EGraph;
use crate::ir::{Mode, Node, Op};

/// Chains are cut at this many operands, which keeps counting their pairs linear in the shader's size.
const MAX_TERMS: usize = 16;
/// The same, where shared values are opened too, since each user then gets a copy of their operands.
const MAX_SHARED_TERMS: usize = 8;

/// An operand of a chain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Term {
    pub class: Id,
    pub negated: bool,
}

impl Term {
    pub fn plain(class: Id) -> Self {
        Self { class, negated: false }
    }
}

pub(super) type Terms = SmallVec<[Term; 6]>;

/// Whether a chain goes on through values that others use too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reach {
    Private,
    Shared,
}

/// One node for each class that a program uses.
pub(super) struct Program {
    nodes: Vec<Option<Node>>,
    uses: Vec<u32>,
    /// For each class, the operation and mode of all its users, if they agree.
    user: Vec<Option<(Op, Mode)>>,
    order: Vec<Id>,
}

/// The negation that goes with a sum or a product.
pub(super) fn negation(op: Op) -> Option<Op> {
    match op {
        Op::Fadd | Op::Fmul => Some(Op::Fneg),
        Op::Iadd | Op::Imul => Some(Op::Ineg),
        _ => None,
    }
}

pub(super) fn is_sum(op: Op) -> bool {
    matches!(op, Op::Fadd | Op::Iadd)
}

impl Program {
    pub fn new(egraph: &EGraph, chosen: &[(Id, Node)], roots: &[Id]) -> Self {
        let size = egraph.nodes().len();
        let mut program =
            Self { nodes: vec![None; size], uses: vec![0; size], user: vec![None; size], order: Vec::new() };
        let mut use_once = |uses: &mut [u32], class: Id, by: Option<(Op, Mode)>| {
            let index = usize::from(class);
            uses[index] += 1;
            program.user[index] = by.filter(|_| uses[index] == 1 || program.user[index] == by);
        };
        for &(class, node) in chosen {
            let class = egraph.find(class);
            // A shift is how a product by a power of two is chosen.
            let product = egraph[class].nodes.iter().find(|other| node.op == Op::Ishl && other.op == Op::Imul);
            let node = product.unwrap_or(&node).map(|arg| egraph.find(arg));
            if program.nodes[usize::from(class)].is_none() {
                program.nodes[usize::from(class)] = Some(node);
                program.order.push(class);
                node.args().iter().for_each(|&arg| use_once(&mut program.uses, arg, Some((node.op, node.mode))));
            }
        }
        roots.iter().for_each(|&root| use_once(&mut program.uses, egraph.find(root), None));
        program
    }

    pub fn node(&self, class: Id) -> Option<Node> {
        self.nodes.get(usize::from(class)).copied().flatten()
    }

    pub fn is_private(&self, class: Id) -> bool {
        self.uses.get(usize::from(class)).is_none_or(|&uses| uses <= 1)
    }

    /// The chains of one operation: each root with its node and operands.
    pub fn chains(&self, op: Op, reach: Reach) -> Vec<(Id, Node, Terms)> {
        let mut inside = vec![false; self.nodes.len()];
        let mut chains = Vec::new();
        for &class in self.order.iter().rev() {
            let Some(node) = self.node(class).filter(|node| node.op == op && !node.ty.is_matrix()) else { continue };
            let only_in_chains = self.is_private(class) || self.user[usize::from(class)] == Some((op, node.mode));
            if !(inside[usize::from(class)] && only_in_chains) {
                let operands = node.args().iter().copied().map(Term::plain).collect();
                let terms = self.open(operands, op, node.mode, reach, &mut |class| inside[usize::from(class)] = true);
                chains.push((class, node, terms));
            }
        }
        chains.reverse();
        chains
    }

    /// Replaces each term that is itself an `op` by its operands. In a product, a negated term negates the whole.
    pub fn open(&self, mut terms: Terms, op: Op, mode: Mode, reach: Reach, opened: &mut dyn FnMut(Id)) -> Terms {
        let limit = if reach == Reach::Shared { MAX_SHARED_TERMS } else { MAX_TERMS };
        let mut at = 0;
        // The bound also ends a cycle of negations.
        for _ in 0..4 * limit {
            let Some(&Term { class, negated }) = terms.get(at) else { break };
            let may_open = reach == Reach::Shared || self.is_private(class);
            match self.node(class) {
                Some(node) if Some(node.op) == negation(op) => {
                    terms[at] = Term { class: node.args()[0], negated: !negated }
                }
                Some(node)
                    if (node.op, node.mode) == (op, mode)
                        && may_open
                        && terms.len() < limit
                        && !self.is_closed(&node) =>
                {
                    opened(class);
                    terms[at].class = node.args()[0];
                    terms.insert(at + 1, Term { class: node.args()[1], negated: negated && is_sum(op) });
                }
                _ => at += 1,
            }
        }
        terms
    }

    /// A float sum of two plain values may be a difference that is small and exact, as `p - camera` is, so it is
    /// never split up. A sum with a product in it already has the rounding error of its large terms.
    fn is_closed(&self, node: &Node) -> bool {
        let is_inexact = |&arg: &Id| {
            let node = self.node(arg);
            let bare = node.and_then(|node| if node.op == Op::Fneg { self.node(node.args()[0]) } else { Some(node) });
            bare.is_some_and(|node| matches!(node.op, Op::Fmul | Op::Fdot))
        };
        let is_negation = |&arg: &Id| self.node(arg).is_some_and(|node| node.op == Op::Fneg);
        let is_negated = |arg: &Id| {
            is_negation(arg)
                || self.node(*arg).is_some_and(|node| node.op == Op::Fmul && node.args().iter().any(is_negation))
        };
        node.op == Op::Fadd && (!node.args().iter().any(is_inexact) || node.args().iter().any(is_negated))
    }
}
