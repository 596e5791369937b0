//! Grouping the operands of a chain: by what is cheap, by pairs that chains share, and so that products fuse.

use egg::Id;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::builder::ClassBuilder;
use super::chains::{Program, Term, Terms, is_sum, negation};
use super::{Regrouping, is_uniform_register};
use crate::ir::{Builder, Mode, Node, Op};

/// Each round lets every chain take one shared pair.
const PAIRING_ROUNDS: usize = 6;
/// A term moves to the front of a sum past at most this many others, which all wait for it in registers.
const FUSING_REACH: usize = 5;

/// A chain on its way to a new grouping.
#[derive(Clone, PartialEq)]
pub(super) struct Chain {
    pub root: Id,
    pub node: Node,
    pub terms: Terms,
    /// Whether some step was worth taking.
    pub promising: bool,
}

/// Two terms of one mode, and whether their signs differ.
type Pair = (Id, Id, bool, Mode);

impl Chain {
    /// A float sum in which a value comes and goes is how people round: it stays as it is.
    pub fn cancels(&self) -> bool {
        let opposed = |a: &Term| self.terms.iter().any(|b| a.class == b.class && a.negated != b.negated);
        self.node.op == Op::Fadd && self.terms.iter().any(opposed)
    }

    fn pairs(&self) -> impl Iterator<Item = (usize, usize, Pair)> {
        let indices = (0..self.terms.len()).flat_map(|second| (0..second).map(move |first| (first, second)));
        indices.map(|(first, second)| {
            let (a, b) = (self.terms[first], self.terms[second]);
            let opposed = is_sum(self.node.op) && a.negated != b.negated;
            (first, second, (a.class.min(b.class), a.class.max(b.class), opposed, self.node.mode))
        })
    }
}

/// Work on terms of a lower rank is cheaper.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    is_unknown: bool,
    varies: bool,
    lanes: u8,
    loop_depth: u32,
}

/// Builds groupings in an e-graph.
pub(super) struct Grouper<'a> {
    pub builder: ClassBuilder<'a>,
    pub program: &'a Program,
    pub settings: Regrouping,
}

impl Grouper<'_> {
    /// Whether work on this value alone is done before any invocation runs.
    pub fn is_cheap(&self, class: Id) -> bool {
        let data = &self.builder.egraph[class].data;
        data.specialized || data.facts.is_uniform() && self.settings.uniforms_are_cheap
    }

    fn rank(&self, term: Term) -> Rank {
        let data = &self.builder.egraph[term.class].data;
        let varies = !self.is_cheap(term.class);
        let lanes = if varies { data.ty().lanes } else { 1 };
        Rank { is_unknown: !data.specialized, varies, lanes, loop_depth: data.moment.loop_depth }
    }

    fn is_fusable(&self, term: Term) -> bool {
        let class = &self.builder.egraph[term.class];
        class.data.has(Op::Fmul) && self.program.is_private(term.class) && !self.is_cheap(term.class)
    }

    /// Of a sum of products, one stays a plain multiply: best one whose factor would otherwise need a move.
    fn is_cheaper_unfused(&self, term: Term) -> bool {
        let egraph = &*self.builder.egraph;
        let needs_move = |&factor: &Id| {
            egraph[factor].data.specialized || self.settings.uniforms_need_moves && is_uniform_register(egraph, factor)
        };
        self.program.node(term.class).is_some_and(|product| product.args().iter().any(needs_move))
    }

    /// Joins some terms of each chain, and marks those whose new grouping may pay.
    pub fn group(&mut self, chains: &mut [Chain]) {
        for chain in chains.iter_mut() {
            self.join_cheap(chain);
        }
        for _ in 0..PAIRING_ROUNDS {
            if !self.take_shared_pairs(chains) {
                break;
            }
        }
        for chain in chains.iter_mut().filter(|chain| chain.terms.len() > 2) {
            let ranks: SmallVec<[_; 8]> = chain.terms.iter().map(|&term| self.rank(term)).collect();
            let highest = ranks.iter().max();
            chain.promising |= ranks.iter().filter(|&rank| Some(rank) != highest).count() > 1;
            let fusable = chain.terms.iter().filter(|&&term| self.is_fusable(term)).count();
            chain.promising |= chain.node.op == Op::Fadd && fusable > 1 && !self.settings.vectors_only;
        }
    }

    /// Joins the terms that are cheap, constants first.
    fn join_cheap(&mut self, chain: &mut Chain) {
        let (cheap, others): (Terms, Terms) = chain.terms.iter().copied().partition(|term| self.is_cheap(term.class));
        if cheap.len() > 1 && !others.is_empty() {
            chain.terms = others;
            chain.terms.push(Term::plain(self.fold(chain.node.op, chain.node.mode, cheap)));
            chain.promising = true;
        }
    }

    /// Each chain joins the pair that most chains have. Returns whether any did.
    fn take_shared_pairs(&mut self, chains: &mut [Chain]) -> bool {
        // For each pair, how many chains have it, and the last of them.
        let mut holders: FxHashMap<Pair, (u32, usize)> = FxHashMap::default();
        for (number, chain) in chains.iter().enumerate() {
            for (_, _, pair) in chain.pairs() {
                let (count, last) = holders.entry(pair).or_insert((0, usize::MAX));
                *count += u32::from(std::mem::replace(last, number) != number);
            }
        }
        let mut changed = false;
        for chain in chains.iter_mut().filter(|chain| chain.terms.len() > 2) {
            let lanes = |at: usize| self.builder.ty(chain.terms[at].class).lanes;
            let scalars = (0..chain.terms.len()).filter(|&at| lanes(at) == 1).count();
            let shared =
                chain.pairs().filter(|&(a, b, pair)| holders[&pair].0 > 1 && (scalars < 2 || lanes(a) == lanes(b)));
            let best = shared.max_by_key(|&(_, _, pair)| (holders[&pair].0, std::cmp::Reverse((pair.1, pair.0))));
            if let Some((first, second, _)) = best {
                let mut pair = [chain.terms[first], chain.terms.remove(second)];
                pair.sort_by_key(|term| term.class);
                chain.terms[first] = self.join(chain.node.op, chain.node.mode, pair[0], pair[1]);
                (chain.promising, changed) = (true, true);
            }
        }
        changed
    }

    /// `a op b`, with the sign left outside where it can be.
    fn join(&mut self, op: Op, mode: Mode, a: Term, b: Term) -> Term {
        let is_sum = is_sum(op);
        let second = self.signed(op, Term { negated: is_sum && a.negated != b.negated, ..b });
        let class = self.builder.op(op, &[a.class, second], mode);
        Term { class, negated: if is_sum { a.negated } else { a.negated != b.negated } }
    }

    fn signed(&mut self, op: Op, term: Term) -> Id {
        match negation(op) {
            Some(negate) if term.negated => self.builder.op(negate, &[term.class], Mode::FREE),
            _ => term.class,
        }
    }

    /// All terms in one expression, the cheapest first. A float sum starts with a term that is no product, so that all fuse;
    /// an integer sum takes its constant last, where an address can absorb it.
    pub fn fold(&mut self, op: Op, mode: Mode, mut terms: Terms) -> Id {
        terms.sort_by_key(|&term| {
            let rank = self.rank(term);
            (op == Op::Iadd && !rank.is_unknown, rank)
        });
        if op == Op::Fadd {
            let near = || terms.iter().take(FUSING_REACH);
            let first = near()
                .position(|&term| !self.is_fusable(term))
                .or_else(|| near().position(|&term| self.is_cheaper_unfused(term)));
            terms[..=first.unwrap_or(0)].rotate_right(1);
        }
        let is_sum = is_sum(op);
        let mut result = terms[0];
        for &term in &terms[1..] {
            let (a, b) = if is_sum && result.negated && !term.negated { (term, result) } else { (result, term) };
            result = self.join(op, mode, a, b);
        }
        self.signed(op, result)
    }
}
