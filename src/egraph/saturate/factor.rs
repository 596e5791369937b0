//! Taking common factors out of sums, and multiplying out where that brings others to light.

use egg::Id;
use smallvec::{SmallVec, smallvec};

use super::EGraph;
use super::chains::{ROW_TERMS, Reach, Term, Terms};
use super::grouper::{Chain, Grouper};
use crate::ir::{Builder, Mode, Node, Op, Scalar};

/// A row of a product of two 4x4 matrices, applied to a vector.
const MAX_MULTIPLIED_OUT: usize = 16;
/// A shorter weighted sum is more likely a dot product than a blur.
const LEAST_BLUR_TAPS: usize = 5;

/// A term of a sum, as its factors.
#[derive(Clone, PartialEq)]
pub(super) struct Product {
    factors: SmallVec<[Id; 4]>,
    negated: bool,
    /// The term as it stood, while it still has all its factors.
    whole: Option<Term>,
    /// How many of the last factors were just multiplied in. Taking them out first would only undo that.
    multiplied_in: usize,
}

/// The factor that most products have, if two do. Where uniforms are cheap, one that leaves only them behind is best.
pub(super) fn common_factor(egraph: &EGraph, products: &[Product], uniforms_are_cheap: bool) -> Option<Id> {
    let holders = |factor: &Id| products.iter().filter(|product| product.factors.contains(factor)).count();
    // The two taps of a blur that share a weight are far apart, and adding them first saves no instruction.
    let is_blur = products.len() >= LEAST_BLUR_TAPS && products.iter().all(|product| product.factors.len() <= 2);
    let pays = |&(holders, factor): &(usize, Id)| {
        holders > 2 || (holders == 2 && !(is_blur && egraph[factor].data.specialized))
    };
    let factors = products.iter().flat_map(|product| &product.factors[..product.factors.len() - product.multiplied_in]);
    let varies = |factor: Id| !egraph[factor].data.facts.is_uniform();
    factors
        .map(|factor| (holders(factor), *factor))
        .filter(pays)
        .max_by_key(|&(holders, factor)| (uniforms_are_cheap && varies(factor), holders, factor))
        .map(|best| best.1)
}

impl Grouper<'_> {
    /// Spreading an infinite factor over a sum would make NaN of it.
    fn may_be_infinite(&self, class: Id) -> bool {
        self.builder.egraph[class].data.may_be_infinite
    }

    /// Each term as its factors.
    pub fn products(&mut self, terms: &[Term], times: Op, mode: Mode, reach: Reach) -> Vec<Product> {
        let product = |&term: &Term| {
            let opened = self.program.open(smallvec![term], times, mode, reach, &mut |_| ());
            let mut negated = opened.iter().fold(false, |negated, factor| negated != factor.negated);
            let factors = opened.iter().map(|factor| {
                // `c` and `-c` are one factor.
                let constant = self.builder.node(factor.class).constant();
                let negative = constant.filter(|constant| constant.ty.is_float() && constant.float() < 0.0);
                negated ^= negative.is_some();
                let positive = negative.map(|constant| Scalar::from_float(constant.ty, -constant.float()));
                positive.map_or(factor.class, |constant| self.builder.constant(constant))
            });
            Product { factors: factors.collect(), negated, whole: Some(term), multiplied_in: 0 }
        };
        terms.iter().map(product).collect()
    }

    /// The terms of `class`, if it is a sum of products, and perhaps of one plain term.
    fn weighted_terms(&mut self, class: Id, (plus, times): (Op, Op), mode: Mode, reach: Reach) -> Option<Vec<Product>> {
        let terms = self.program.open(smallvec![Term::plain(class)], plus, mode, reach, &mut |_| ());
        let may_open = terms.len() > 1 && !(plus == Op::Fadd && self.program.repeats_matrix_row(&terms));
        let products = may_open.then(|| self.products(&terms, times, mode, Reach::Private))?;
        (products.iter().filter(|product| product.factors.len() == 1).count() < 2).then_some(products)
    }

    /// `(a*b + c*d)*x + (a*e + c*f)*y` as four products, in which `a` and `c` can be seen. This is how a matrix chain
    /// looks once a front end has made it scalar.
    pub fn multiply_out(&mut self, sum: &Chain, times: Op, products: &[Product]) -> Option<Vec<Product>> {
        let (mut all, mut opened) = (Vec::new(), 0);
        let keeps_translation = self.program.keeps_translations && times == Op::Fmul;
        for product in products {
            if keeps_translation && self.is_translation(product) {
                all.push(product.clone());
                continue;
            }
            let inner = |(at, &factor): (usize, &Id)| {
                Some((at, self.weighted_terms(factor, (sum.node.op, times), sum.node.mode, Reach::Shared)?))
            };
            let Some((at, terms)) = product.factors.iter().enumerate().find_map(inner) else {
                all.push(product.clone());
                continue;
            };
            let mut others = product.factors.clone();
            others.remove(at);
            // A row that a matrix multiplies may be a translation that has cancelled.
            let is_entry = |&factor: &Id| {
                let (data, node) = (&self.builder.egraph[factor].data, self.builder.node(factor));
                let vector = if node.op == Op::Swizzle { self.builder.node(node.args()[0]) } else { node };
                data.is_rigid || vector.op == Op::Column
            };
            let is_row = keeps_translation && terms.len() >= ROW_TERMS && others.iter().all(is_entry);
            if is_row || others.iter().any(|&factor| self.may_be_infinite(factor)) {
                return None;
            }
            opened += 1;
            all.extend(terms.into_iter().map(|mut term| {
                term.factors.extend_from_slice(&others);
                Product { negated: term.negated != product.negated, whole: None, multiplied_in: others.len(), ..term }
            }));
        }
        // One opened sum shows no new common factor, but it may show products of uniforms.
        let least_opened = if self.settings.uniforms_are_cheap { 1 } else { 2 };
        // Of four opened sums one is the translation, though it could not be told which.
        let is_safe = !keeps_translation || opened < ROW_TERMS;
        (opened >= least_opened && is_safe && all.len() <= MAX_MULTIPLIED_OUT).then_some(all)
    }

    /// Whether a term of a row times a point is its last: one that has no weight, or a vector's `w`.
    fn is_translation(&self, product: &Product) -> bool {
        let is_w = |&factor: &Id| self.builder.node(factor).swizzle().is_some_and(|lanes| lanes[..] == [3]);
        product.factors.len() == 1 || product.factors.iter().any(is_w)
    }

    /// `(a*0.3 + b*0.7)*k` with `k` folded into the weights.
    pub fn scale_weights(&mut self, product: &Chain) -> Option<Id> {
        let mode = product.node.mode;
        let (constants, mut others): (Terms, Terms) =
            product.terms.iter().copied().partition(|term| self.is_cheap(term.class));
        if constants.is_empty() || constants.iter().any(|term| self.may_be_infinite(term.class)) {
            return None;
        }
        for at in 0..others.len() {
            let terms =
                self.weighted_terms(others[at].class, (Op::Fadd, Op::Fmul), mode, Reach::Private).unwrap_or_default();
            let has_weight = |term: &Product| term.factors.iter().any(|&factor| self.is_cheap(factor));
            if !terms.is_empty() && terms.iter().all(has_weight) {
                let scaled = terms.into_iter().map(|term| {
                    let factors = term.factors.iter().copied().map(Term::plain).chain(constants.iter().copied());
                    Term { class: self.fold(Op::Fmul, mode, factors.collect()), negated: term.negated }
                });
                let scaled = scaled.collect();
                others[at].class = self.fold(Op::Fadd, mode, scaled);
                return Some(self.fold(Op::Fmul, mode, others));
            }
        }
        None
    }

    /// The sum of `products`, with common factors taken out at every level, as in Horner's scheme.
    pub fn factor(&mut self, sum: &Node, times: Op, mut products: Vec<Product>) -> Id {
        let mut terms = Terms::new();
        while let Some(first) = common_factor(self.builder.egraph, &products, self.settings.uniforms_are_cheap) {
            let mut group: Vec<Product> = products.extract_if(.., |product| product.factors.contains(&first)).collect();
            let mut outside = Terms::new();
            while let Some(&factor) =
                group[0].factors.iter().find(|factor| group.iter().all(|p| p.factors.contains(factor)))
            {
                for product in &mut group {
                    let at = product.factors.iter().position(|&other| other == factor);
                    product.factors.remove(at.unwrap_or_default());
                    (product.whole, product.multiplied_in) = (None, 0);
                }
                outside.push(Term::plain(factor));
            }
            let inside = self.factor(sum, times, group);
            let outside = self.fold(times, sum.mode, outside);
            terms.push(Term::plain(self.builder.op(times, &[outside, inside], sum.mode)));
        }
        for product in products {
            let term = product.whole.unwrap_or_else(|| {
                let mut factors: Terms = product.factors.iter().copied().map(Term::plain).collect();
                if factors.is_empty() {
                    let one = if sum.ty.is_float() { Scalar::from_float(sum.ty, 1.0) } else { Scalar::new(sum.ty, 1) };
                    factors.push(Term::plain(self.builder.constant(one)));
                }
                Term { class: self.fold(times, sum.mode, factors), negated: product.negated }
            });
            terms.push(term);
        }
        self.fold(sum.op, sum.mode, terms)
    }
}
