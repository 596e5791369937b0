//! Applying the `:chain` rules to whole sums and products.
//!
//! ```text
//! before:  (x*a)*b, (y*a)*b     a*f + b*f     (a*b + c*d) + e
//! after:   x*(a*b), y*(a*b)     (a + b)*f     (e + a*b) + c*d
//! ```
//!
//! Associativity, match by match, would make 3^n nodes of a chain of n. This adds only the few groupings that
//! can pay: by constant, uniform, scalar and loop-invariant parts, by pairs that chains share, by common
//! factors, and so that every product of a sum can fuse. Extraction decides.

use egg::Id;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::builder::ClassBuilder;
use super::chains::{Program, Reach, Term, Terms, negation};
use super::{EGraph, RewriteCount, RuleIndex, Saturation, is_uniform_register};
use crate::ir::{Builder, Mode, Node, Op, Scalar};

/// Each round lets every chain take one shared pair.
const PAIRING_ROUNDS: usize = 6;
/// A term moves to the front of a sum past at most this many others, which all wait for it in registers.
const FUSING_REACH: usize = 5;
const ASSOCIATIVE: [Op; 13] = {
    use Op::*;
    [Fmul, Fadd, Fmin, Fmax, Imul, Iadd, Iand, Ior, Ixor, Imin, Imax, Umin, Umax]
};

/// What a grouping can gain from, on the target at hand.
#[derive(Clone, Copy, Debug)]
pub struct Regrouping {
    /// Arithmetic on uniforms is cheaper than the rest.
    pub uniforms_are_cheap: bool,
    /// A multiply-add needs a move for a uniform vector, and a plain multiply does not.
    pub uniforms_need_moves: bool,
    /// Leave scalars and integers to a later stage.
    pub vectors_only: bool,
}

/// A chain on its way to a new grouping.
struct Chain {
    root: Id,
    node: Node,
    terms: Terms,
    /// Whether some step was worth taking.
    promising: bool,
}

/// Two terms of one mode, and whether their signs differ.
type Pair = (Id, Id, bool, Mode);

impl Saturation {
    /// Proposes new groupings for the program that `chosen` makes of `roots`.
    pub fn regroup(
        &mut self,
        index: &RuleIndex<'_>,
        chosen: &[(Id, Node)],
        roots: &[Id],
        settings: Regrouping,
        count: &mut RewriteCount,
    ) {
        let program = Program::new(&self.egraph, chosen, roots);
        let present = |op: &Op| chosen.iter().any(|(_, node)| node.op == *op);
        let allowed = |law: usize, node: &Node| {
            let in_scope = !settings.vectors_only || node.ty.is_float();
            in_scope && node.mode.usable.contains(index.rules[law].needs)
        };
        for op in ASSOCIATIVE.into_iter().filter(present) {
            let Some(law) = index.chain_law(op, op) else { continue };
            let times = [(Op::Fadd, Op::Fmul), (Op::Iadd, Op::Imul)].into_iter().find(|ring| ring.0 == op);
            let factoring = times.and_then(|(_, times)| Some((times, index.chain_law(op, times)?)));
            let private = program.chains(op, Reach::Private);
            let shared = Some(program.chains(op, Reach::Shared)).filter(|shared| op != Op::Fadd && *shared != private);
            for found in std::iter::once(&private).chain(&shared) {
                let found = found.iter().filter(|(_, node, _)| allowed(law, node));
                let chain = |(root, node, terms): &(Id, Node, Terms)| Chain {
                    root: *root,
                    node: *node,
                    terms: terms.clone(),
                    promising: false,
                };
                let mut chains: Vec<Chain> = found.map(chain).filter(|chain| !chain.cancels()).collect();
                self.grouper(&program, settings).group(&mut chains);
                for chain in chains.into_iter().filter(|chain| chain.promising) {
                    self.propose(index, law, chain.root, count, |saturation| {
                        Some(saturation.grouper(&program, settings).fold(chain.node.op, chain.node.mode, chain.terms))
                    });
                }
            }
            let Some((times, law)) = factoring else { continue };
            for (root, node, terms) in private.into_iter().filter(|(_, node, _)| allowed(law, node)) {
                let chain = Chain { root, node, terms, promising: false };
                let products = [Reach::Private, Reach::Shared]
                    .map(|reach| self.grouper(&program, settings).products(&chain, times, reach));
                let distinct = if products[0] == products[1] { 1 } else { 2 };
                for products in products.into_iter().take(distinct).filter(|_| !chain.cancels()) {
                    if common_factor(&self.egraph, &products).is_none() {
                        continue;
                    }
                    self.propose(index, law, root, count, |saturation| {
                        Some(saturation.grouper(&program, settings).factor(&node, times, products))
                    });
                }
            }
        }
        self.rebuild();
    }

    fn grouper<'a>(&'a mut self, program: &'a Program, settings: Regrouping) -> Grouper<'a> {
        let builder = ClassBuilder { log: Some(&mut self.proposals), ..ClassBuilder::new(&mut self.egraph) };
        Grouper { builder, program, settings }
    }

    fn propose(
        &mut self,
        index: &RuleIndex<'_>,
        law: usize,
        root: Id,
        count: &mut RewriteCount,
        build: impl FnOnce(&mut Self) -> Option<Id>,
    ) {
        self.rewrite(index, law, count, |saturation| {
            let grouped = build(saturation)?;
            let mut builder = ClassBuilder::new(&mut saturation.egraph);
            Some((root, builder.splat(grouped, builder.ty(root).lanes)))
        });
    }
}

impl Chain {
    /// A float sum in which a value comes and goes is how people round: it stays as it is.
    fn cancels(&self) -> bool {
        let opposed = |a: &Term| self.terms.iter().any(|b| a.class == b.class && a.negated != b.negated);
        self.node.op == Op::Fadd && self.terms.iter().any(opposed)
    }

    fn is_sum(&self) -> bool {
        matches!(self.node.op, Op::Fadd | Op::Iadd)
    }

    fn pairs(&self) -> impl Iterator<Item = (usize, usize, Pair)> {
        let indices = (0..self.terms.len()).flat_map(|second| (0..second).map(move |first| (first, second)));
        indices.map(|(first, second)| {
            let (a, b) = (self.terms[first], self.terms[second]);
            let opposed = self.is_sum() && a.negated != b.negated;
            (first, second, (a.class.min(b.class), a.class.max(b.class), opposed, self.node.mode))
        })
    }
}

/// A term of a sum, as its factors.
#[derive(Clone, PartialEq)]
struct Product {
    factors: SmallVec<[Id; 4]>,
    negated: bool,
    /// The term as it stood, while it still has all its factors.
    whole: Option<Term>,
}

/// The factor that most products have, if two do.
fn common_factor(egraph: &EGraph, products: &[Product]) -> Option<Id> {
    let holders = |factor: &Id| products.iter().filter(|product| product.factors.contains(factor)).count();
    // The two taps of a blur that share a weight are far apart, and adding them first saves no instruction.
    let pays = |&(holders, factor): &(usize, Id)| {
        let is_weight = egraph[factor].data.specialized
            && products.len() > 4
            && products.iter().all(|product| product.factors.len() < 3);
        holders > 1 + usize::from(is_weight)
    };
    let factors = products.iter().flat_map(|product| &product.factors);
    factors.map(|factor| (holders(factor), *factor)).filter(pays).max().map(|best| best.1)
}

struct Grouper<'a> {
    builder: ClassBuilder<'a>,
    program: &'a Program,
    settings: Regrouping,
}

impl Grouper<'_> {
    /// Work on terms of a lower rank is cheaper.
    fn rank(&self, term: Term) -> (bool, bool, u8, u32) {
        let data = &self.builder.egraph[term.class].data;
        let varies = !(data.specialized || data.facts.is_uniform() && self.settings.uniforms_are_cheap);
        (!data.specialized, varies, if varies { data.ty().lanes } else { 1 }, data.moment.loop_depth)
    }

    fn is_fusable(&self, term: Term) -> bool {
        let class = &self.builder.egraph[term.class];
        class.data.has(Op::Fmul) && self.program.is_private(term.class) && !class.data.specialized
    }

    /// Of a sum of products, one stays a plain multiply: best one whose factor would otherwise need a move.
    fn is_cheaper_unfused(&self, term: Term) -> bool {
        let egraph = &*self.builder.egraph;
        let needs_move = |&factor: &Id| {
            egraph[factor].data.specialized || self.settings.uniforms_need_moves && is_uniform_register(egraph, factor)
        };
        self.program.node(term.class).is_some_and(|product| product.args().iter().any(needs_move))
    }

    fn group(&mut self, chains: &mut [Chain]) {
        for chain in chains.iter_mut() {
            self.join_alike(chain, |rank| !rank.1);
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

    /// Joins the terms whose rank is `cheap`, constants first.
    fn join_alike(&mut self, chain: &mut Chain, cheap: impl Fn((bool, bool, u8, u32)) -> bool) {
        let (alike, others): (Terms, Terms) = chain.terms.iter().copied().partition(|&term| cheap(self.rank(term)));
        if alike.len() > 1 && !others.is_empty() {
            chain.terms = others;
            chain.terms.push(Term { class: self.fold(chain.node.op, chain.node.mode, alike), negated: false });
            chain.promising = true;
        }
    }

    /// Each chain joins the pair that most chains have. Returns whether any did.
    fn take_shared_pairs(&mut self, chains: &mut [Chain]) -> bool {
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
        let is_sum = matches!(op, Op::Fadd | Op::Iadd);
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
    fn fold(&mut self, op: Op, mode: Mode, mut terms: Terms) -> Id {
        terms.sort_by_key(|&term| (op == Op::Iadd && !self.rank(term).0, self.rank(term)));
        if op == Op::Fadd {
            let near = || terms.iter().take(FUSING_REACH);
            let first = near()
                .position(|&term| !self.is_fusable(term))
                .or_else(|| near().position(|&term| self.is_cheaper_unfused(term)));
            terms[..=first.unwrap_or(0)].rotate_right(1);
        }
        let is_sum = matches!(op, Op::Fadd | Op::Iadd);
        let mut result = terms[0];
        for &term in &terms[1..] {
            let (a, b) = if is_sum && result.negated && !term.negated { (term, result) } else { (result, term) };
            result = self.join(op, mode, a, b);
        }
        self.signed(op, result)
    }

    fn products(&mut self, sum: &Chain, times: Op, reach: Reach) -> Vec<Product> {
        let product = |&term: &Term| {
            let opened = self.program.open(smallvec![term], times, sum.node.mode, reach, &mut |_| ());
            let mut negated = opened.iter().fold(false, |negated, factor| negated != factor.negated);
            let factors = opened.iter().map(|factor| {
                // `c` and `-c` are one factor.
                let constant = self.builder.node(factor.class).constant();
                let negative = constant.filter(|constant| constant.ty.is_float() && constant.float() < 0.0);
                negated ^= negative.is_some();
                let positive = negative.map(|constant| Scalar::from_float(constant.ty, -constant.float()));
                positive.map_or(factor.class, |constant| self.builder.constant(constant))
            });
            Product { factors: factors.collect(), negated, whole: Some(term) }
        };
        sum.terms.iter().map(product).collect()
    }

    /// The sum of `products`, with common factors taken out at every level, as in Horner's scheme.
    fn factor(&mut self, sum: &Node, times: Op, mut products: Vec<Product>) -> Id {
        let mut terms = Terms::new();
        while let Some(first) = common_factor(self.builder.egraph, &products) {
            let mut group: Vec<Product> = products.extract_if(.., |product| product.factors.contains(&first)).collect();
            let mut outside = Terms::new();
            while let Some(&factor) =
                group[0].factors.iter().find(|factor| group.iter().all(|p| p.factors.contains(factor)))
            {
                for product in &mut group {
                    let at = product.factors.iter().position(|&other| other == factor);
                    product.factors.remove(at.unwrap_or_default());
                    product.whole = None;
                }
                outside.push(Term { class: factor, negated: false });
            }
            let inside = self.factor(sum, times, group);
            let outside = self.fold(times, sum.mode, outside);
            terms.push(Term { class: self.builder.op(times, &[outside, inside], sum.mode), negated: false });
        }
        for product in products {
            let term = product.whole.unwrap_or_else(|| {
                let mut factors: Terms = product.factors.iter().map(|&class| Term { class, negated: false }).collect();
                if factors.is_empty() {
                    let one = if sum.ty.is_float() { Scalar::from_float(sum.ty, 1.0) } else { Scalar::new(sum.ty, 1) };
                    factors.push(Term { class: self.builder.constant(one), negated: false });
                }
                Term { class: self.fold(times, sum.mode, factors), negated: product.negated }
            });
            terms.push(term);
        }
        self.fold(sum.op, sum.mode, terms)
    }
}
