//! Reading one program of an e-graph as long sums and products.

use egg::Id;
use smallvec::{SmallVec, smallvec};

use super::EGraph;
use crate::ir::{Mode, Node, Op, Properties};

/// Chains are cut at this many operands, which keeps counting their pairs linear in the shader's size.
const MAX_TERMS: usize = 16;
/// The same, where shared values are opened too, since each user then gets a copy of their operands.
const MAX_SHARED_TERMS: usize = 8;
/// The terms of a matrix row times a point, the translation among them.
pub(super) const ROW_TERMS: usize = 4;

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
    rigid: Vec<bool>,
    pub keeps_translations: bool,
    is_geometric: bool,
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
        let surroundings = &egraph.analysis.surroundings;
        let mut program = Self {
            nodes: vec![None; size],
            uses: vec![0; size],
            user: vec![None; size],
            order: Vec::new(),
            rigid: vec![false; size],
            keeps_translations: surroundings.has_large_translations,
            is_geometric: surroundings.is_geometric,
        };
        egraph.classes().for_each(|class| program.rigid[usize::from(class.id)] = class.data.is_rigid);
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
                        && !self.is_closed(&node)
                        && !(op == Op::Fadd && self.may_hide_translation(&terms, at, mode)) =>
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

    /// Whether `class` is one of the inner values of the chain of `op` at `root`, or the root itself.
    pub fn passes_through(&self, root: Id, op: Op, class: Id) -> bool {
        let mut pending = SmallVec::<[Id; 8]>::from_elem(root, 1);
        for _ in 0..4 * MAX_TERMS {
            let Some(at) = pending.pop() else { break };
            if at == class {
                return true;
            }
            let link = self.node(at).filter(|node| node.op == op || Some(node.op) == negation(op));
            pending.extend(link.iter().flat_map(|node| node.args().iter().copied()));
        }
        false
    }

    fn is_rigid(&self, class: Id) -> bool {
        self.rigid.get(usize::from(class)).is_some_and(|&rigid| rigid)
    }

    /// Whether term `at` is a sum in which large translations may cancel, and which must so be complete before a
    /// vertex meets it: one that all vertices share, or a row of a 4x4 matrix times a point.
    fn may_hide_translation(&self, terms: &[Term], at: usize, mode: Mode) -> bool {
        let class = terms[at].class;
        self.keeps_translations
            && terms.iter().enumerate().any(|(other, term)| other != at && !self.is_rigid(term.class))
            && (self.is_rigid(class) || self.is_geometric && self.is_matrix_row(class, mode))
    }

    /// Whether a sum has four terms, of which three or four are products.
    fn is_matrix_row(&self, sum: Id, mode: Mode) -> bool {
        let (mut pending, mut terms, mut products) = (SmallVec::<[Id; 6]>::from_elem(sum, 1), 0, 0);
        while let Some(class) = pending.pop().filter(|_| terms + pending.len() < ROW_TERMS) {
            match self.node(class).filter(|node| node.mode == mode) {
                Some(node) if node.op == Op::Fadd && (class == sum || self.is_private(class)) => {
                    pending.extend_from_slice(node.args());
                }
                node => {
                    terms += 1;
                    products += usize::from(node.is_some_and(|node| node.op == Op::Fmul));
                    if pending.is_empty() {
                        return terms == ROW_TERMS && products >= ROW_TERMS - 1;
                    }
                }
            }
        }
        false
    }

    /// Whether the terms of a float sum hold a row of one matrix twice, as `A * hi + A * lo` and `(V * M) * p` do.
    /// Any other order, and any common factor, would add the small part to the large one early.
    pub fn repeats_matrix_row(&self, terms: &[Term]) -> bool {
        if !self.keeps_translations || terms.len() < 2 * (ROW_TERMS - 1) {
            return false;
        }
        let factors = |class: Id| {
            let product = self.node(class).filter(|node| node.op == Op::Fmul);
            product.into_iter().flat_map(|node| [node.args()[0], node.args()[1]])
        };
        // A factor may itself be an entry of a product of matrices.
        let inner_factors = |factor: Id| {
            let sum = self.node(factor).filter(|node| node.op == Op::Fadd);
            let terms =
                sum.map(|sum| self.open(smallvec![Term::plain(factor)], sum.op, sum.mode, Reach::Shared, &mut |_| ()));
            terms.into_iter().flatten().flat_map(|term| factors(term.class))
        };
        let held: SmallVec<[SmallVec<[Id; 10]>; 8]> = terms
            .iter()
            .map(|term| factors(term.class).flat_map(|factor| inner_factors(factor).chain([factor])).collect())
            .collect();
        let is_variable = |&factor: &Id| self.node(factor).is_none_or(|node| node.op != Op::Const);
        let recurs = |factor: &Id| held.iter().filter(|held| held.contains(factor)).count() > 1;
        let mut repeated: SmallVec<[Id; 8]> =
            terms.iter().filter_map(|term| factors(term.class).filter(is_variable).find(recurs)).collect();
        repeated.sort_unstable();
        repeated.dedup();
        repeated.len() >= ROW_TERMS - 1
    }

    /// A float sum of two plain values may be a difference that is small and exact, as `p - camera` is, so it is
    /// never split up. A sum with a rounded term in it already has the rounding error of its large terms.
    fn is_closed(&self, node: &Node) -> bool {
        let is_negation = |&arg: &Id| self.node(arg).is_some_and(|node| node.op == Op::Fneg);
        let is_negated = |arg: &Id| {
            is_negation(arg)
                || self.node(*arg).is_some_and(|node| node.op == Op::Fmul && node.args().iter().any(is_negation))
        };
        node.op == Op::Fadd && (!self.has_inexact_term(node) || node.args().iter().any(is_negated))
    }

    /// Whether one of the nearest terms of a sum is a product, or a function such as `sin`.
    fn has_inexact_term(&self, sum: &Node) -> bool {
        let mut pending: SmallVec<[Id; 8]> = sum.args().into();
        for _ in 0..2 * MAX_TERMS {
            let Some(class) = pending.pop() else { break };
            match self.node(class) {
                // These stay whole, like any plain value.
                Some(node) if node.op == Op::Fadd && (self.is_rigid(class) || self.is_matrix_row(class, node.mode)) => {
                }
                Some(node) if matches!(node.op, Op::Fadd | Op::Fneg) => pending.extend_from_slice(node.args()),
                Some(node) if matches!(node.op, Op::Fmul | Op::Fdot) || node.op.has(Properties::APPROXIMATE) => {
                    return true;
                }
                _ => {}
            }
        }
        false
    }
}
