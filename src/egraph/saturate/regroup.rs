//! Applying the `:chain` rules to whole sums and products.
//!
//! ```text
//! before:  (x*a)*b, (y*a)*b     a*f + b*f     (a*b + c*d) + e
//! after:   x*(a*b), y*(a*b)     (a + b)*f     (e + a*b) + c*d
//! ```
//!
//! Associativity, match by match, would make 3^n nodes of a chain of n. This adds only the few groupings that
//! can pay: by constant, uniform, scalar and loop-invariant parts, by pairs that chains share, by common
//! factors, so that every product of a sum can fuse, and so that a rule can match. Extraction decides.

use egg::Id;
use rustc_hash::FxHashMap;

use super::associate;
use super::builder::ClassBuilder;
use super::chains::{Program, Reach};
use super::factor::{Product, common_factor};
use super::grouper::{Chain, Grouper};
use super::translation::{self, Transform};
use super::{RewriteCount, RuleIndex, Saturation};
use crate::ir::{Builder, Freedoms, Node, Op, OpSet};

pub(super) const ASSOCIATIVE: [Op; 13] = {
    use Op::*;
    [Fmul, Fadd, Fmin, Fmax, Imul, Iadd, Iand, Ior, Ixor, Imin, Imax, Umin, Umax]
};

/// What regrouping a chain of `op` takes, whatever the rule that declares the law may claim.
fn needs_to_associate(op: Op) -> Freedoms {
    match op {
        Op::Fadd => Freedoms::REASSOC | Freedoms::NSZ,
        Op::Fmul => Freedoms::REASSOC,
        _ => Freedoms::empty(),
    }
}

/// The same for taking factors out of a sum, and into one. The mode of an integer operation has every freedom.
const NEEDS_TO_DISTRIBUTE: Freedoms = Freedoms::all().difference(Freedoms::CONTRACT);

/// What a grouping can gain from, on the target at hand.
#[derive(Clone, Copy, Debug)]
pub struct Regrouping {
    /// Arithmetic on uniforms is cheaper than the rest.
    pub uniforms_are_cheap: bool,
    /// A multiply-add needs a move for a uniform vector, and a plain multiply does not.
    pub uniforms_need_moves: bool,
    /// Open the sums inside products, one level deep. A second level would undo a grouping that the author chose.
    pub multiplies_out: bool,
    /// Leave scalars and integers to a later stage.
    pub vectors_only: bool,
}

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
        // Where a position has matrices, a sum inside its products is an entry of a skin or a model-view matrix,
        // which other outputs usually want too.
        let is_blind =
            self.egraph.analysis.surroundings.is_position && chosen.iter().any(|(_, node)| node.ty.is_matrix());
        let settings = Regrouping { multiplies_out: settings.multiplies_out && !is_blind, ..settings };
        let mut proposer = Proposer { saturation: self, index, program: &program, settings, count };
        let used: OpSet = chosen.iter().map(|(_, node)| node.op).collect();
        let lawful = ASSOCIATIVE.into_iter().filter(|&op| used.contains(op));
        let families = lawful.filter_map(|op| Some(proposer.family(op, index.chain_law(op, op)?)));
        let families: Vec<Family> = families.collect();
        proposer.expose_matches(&families);
        if settings.vectors_only && program.keeps_translations {
            proposer.share_directions(chosen);
        }
        for Family { op, law, private, shared } in families {
            proposer.group(private.clone(), law);
            if op != Op::Fadd && shared != private {
                proposer.group(shared, law);
            }
            match op {
                Op::Fadd => proposer.factor(&private, Op::Fmul),
                Op::Iadd => proposer.factor(&private, Op::Imul),
                Op::Fmul => proposer.scale_weights(&private),
                _ => {}
            }
        }
        self.rebuild();
    }
}

/// The chains of one operation.
struct Family {
    op: Op,
    /// The rule that says that it is associative.
    law: usize,
    private: Vec<Chain>,
    shared: Vec<Chain>,
}

struct Proposer<'a> {
    saturation: &'a mut Saturation,
    index: &'a RuleIndex<'a>,
    program: &'a Program,
    settings: Regrouping,
    count: &'a mut RewriteCount,
}

impl Proposer<'_> {
    fn allows(&self, law: usize, needs: Freedoms, node: &Node) -> bool {
        (!self.settings.vectors_only || node.ty.is_float())
            && node.mode.usable.contains(needs | self.index.rules.rule(law).needs)
    }

    fn family(&self, op: Op, law: usize) -> Family {
        Family { op, law, private: self.chains(op, Reach::Private, law), shared: self.chains(op, Reach::Shared, law) }
    }

    /// Regroups chains so that rules match. All are searched first, while the e-graph is clean.
    fn expose_matches(&mut self, families: &[Family]) {
        let (index, vectors_only) = (self.index, self.settings.vectors_only);
        let table = index.covering(OpSet::default());
        let of_family = |family| {
            let Family { law, private, shared, .. }: &Family = family;
            let known: FxHashMap<Id, &Chain> = private.iter().map(|chain| (chain.root, chain)).collect();
            let is_longer = |chain: &&Chain| {
                known
                    .get(&chain.root)
                    .is_none_or(|known| known.terms != chain.terms && chain.terms.len() >= known.terms.len())
            };
            let chains = private.iter().chain(shared.iter().filter(is_longer));
            let chains = chains.filter(|chain| !(vectors_only && chain.node.ty.is_scalar()));
            (*law, associate::find(&self.saturation.egraph, self.program, (index.rules, &table), chains))
        };
        let found: Vec<_> = families.iter().map(of_family).collect();
        drop(table);
        for (law, exposures) in found {
            for exposure in exposures {
                let Node { op, mode, .. } = exposure.chain.node;
                self.propose(law, exposure.chain.root, |grouper| {
                    let terms = exposure.terms(&mut grouper.builder);
                    Some(grouper.fold(op, mode, terms))
                });
            }
        }
    }

    fn share_directions(&mut self, chosen: &[(Id, Node)]) {
        for (class, node) in chosen {
            let egraph = &self.saturation.egraph;
            if let Some(transform) = Transform::of(egraph, node).filter(|transform| transform.moves_point(egraph))
                && let Some(law) = self.index.matrix_law().filter(|&law| self.allows(law, NEEDS_TO_DISTRIBUTE, node))
            {
                self.propose(law, *class, |grouper| translation::split_if_shared(&mut grouper.builder, transform));
            }
        }
    }

    fn chains(&self, op: Op, reach: Reach, law: usize) -> Vec<Chain> {
        let chains = self.program.chains(op, reach).into_iter();
        let chains = chains.map(|(root, node, terms)| Chain { root, node, terms, promising: false });
        let stays = |chain: &Chain| chain.cancels() || op == Op::Fadd && self.program.repeats_matrix_row(&chain.terms);
        chains.filter(|chain| self.allows(law, needs_to_associate(op), &chain.node) && !stays(chain)).collect()
    }

    fn group(&mut self, mut chains: Vec<Chain>, law: usize) {
        Grouper::new(self.saturation, self.program, self.settings).group(&mut chains);
        for Chain { root, node, terms, .. } in chains.into_iter().filter(|chain| chain.promising) {
            self.propose(law, root, |grouper| Some(grouper.fold(node.op, node.mode, terms)));
        }
    }

    fn factor(&mut self, sums: &[Chain], times: Op) {
        for sum in sums {
            let law = self.index.chain_law(sum.node.op, times);
            let Some(law) = law.filter(|&law| self.allows(law, NEEDS_TO_DISTRIBUTE, &sum.node)) else { continue };
            let mut grouper = Grouper::new(self.saturation, self.program, self.settings);
            let [private, shared] =
                [Reach::Private, Reach::Shared].map(|reach| grouper.products(&sum.terms, times, sum.node.mode, reach));
            let multiplied_out =
                if self.settings.multiplies_out { grouper.multiply_out(sum, times, &private) } else { None };
            let readings: [Option<Vec<Product>>; 3] =
                [Some(shared).filter(|shared| *shared != private), Some(private), multiplied_out];
            for products in readings.into_iter().flatten() {
                if common_factor(&self.saturation.egraph, &products, self.settings.uniforms_are_cheap).is_some() {
                    self.propose(law, sum.root, |grouper| Some(grouper.factor(&sum.node, times, products)));
                }
            }
        }
    }

    fn scale_weights(&mut self, products: &[Chain]) {
        let Some(law) = self.index.chain_law(Op::Fadd, Op::Fmul) else { return };
        for product in products {
            if self.allows(law, NEEDS_TO_DISTRIBUTE, &product.node) {
                self.propose(law, product.root, |grouper| grouper.scale_weights(product));
            }
        }
    }

    fn propose(&mut self, law: usize, root: Id, build: impl FnOnce(&mut Grouper<'_>) -> Option<Id>) {
        let (program, settings) = (self.program, self.settings);
        self.saturation.rewrite(self.index, law, self.count, |saturation| {
            let mut grouper = Grouper::new(saturation, program, settings);
            let (grouped, lanes) = (build(&mut grouper)?, grouper.builder.ty(root).lanes);
            Some((root, grouper.builder.splat(grouped, lanes)))
        });
    }
}

impl<'a> Grouper<'a> {
    fn new(saturation: &'a mut Saturation, program: &'a Program, settings: Regrouping) -> Self {
        let builder =
            ClassBuilder { log: Some(&mut saturation.proposals), ..ClassBuilder::new(&mut saturation.egraph) };
        Self { builder, program, settings }
    }
}
