//! Running the optimizer on one small expression.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::term::Term;
use crate::egraph::cost::estimate_with;
use crate::ir::Op;
use crate::pipeline::{Options, Reader, rewrite_shader};
use crate::rules::RuleSet;
use crate::target::{CostKey, Price, Target};
use crate::tools::discover::{LEAST_SAVING, Site};

/// A result with more parts than this is no pattern to hand to anyone.
const MAX_RESULT_PARTS: usize = 32;

/// A cheaper form of a site.
pub struct Improvement {
    pub term: Term,
    /// Under the cost model's objective.
    pub saving: f64,
}

/// The optimizer, set up for finished code.
pub struct Improver {
    options: Options,
    /// With moves free, and at their price.
    pricings: [Arc<Target>; 2],
}

/// Whether drivers commonly replace an operation by others.
fn is_often_lowered(op: Op) -> bool {
    use Op::{
        Fdiv, Ffmaz, Fmulz, Fpow, Fsign, IbitfieldExtract, Idiv, Imod, Irem, Isign, UbitfieldExtract, Udiv, Umod,
    };
    op.is_compound()
        || [Fdiv, Fpow, Fsign, Fmulz, Ffmaz, Isign, Idiv, Udiv, Imod, Umod, Irem, UbitfieldExtract, IbitfieldExtract]
            .contains(&op)
}

impl Improver {
    /// `seen` are the operations in the driver's finished code. One that is often lowered, and that this driver
    /// never leaves, counts as lacking: to bring it back would only reverse the lowering.
    pub fn new(options: &Options, seen: &FxHashSet<Op>) -> Self {
        let mut target = Target::clone(&options.target);
        for model in [&mut target.vertex, &mut target.fragment, &mut target.compute] {
            model.lacks.extend(Op::ALL.iter().filter(|&&op| is_often_lowered(op)));
            model.lacks.retain(|op| !(is_often_lowered(*op) && seen.contains(op)));
        }
        let with_moves = Options { target: Arc::new(target.clone()), reader: Reader::Person, ..options.clone() };
        // A constant in a register may serve many instructions, so a move saved here is seldom one saved there.
        for model in [&mut target.vertex, &mut target.fragment, &mut target.compute] {
            model.prices[CostKey::Move.index()] = Price::default();
        }
        let options = Options { target: Arc::new(target), ..with_moves.clone() };
        let pricings = [Arc::clone(&options.target), with_moves.target];
        Self { options, pricings }
    }

    pub fn improve(&self, site: &Site) -> Option<Improvement> {
        let model = self.options.target.model(site.stage);
        if !site.term.ops().all(|op| model.has(op)) {
            return None;
        }
        let mut shader = site.shader(std::slice::from_ref(&site.term));
        rewrite_shader(&mut shader, &self.options, None);
        let function = &shader.functions[0];
        let term = Term::of(&function.graph, function.roots()[0], &mut { MAX_RESULT_PARTS })?;
        if term.canonical() == site.term || !term.ops().all(|op| model.has(op)) {
            return None;
        }
        let [saving, with_moves] = self.pricings.each_ref().map(|pricing| {
            let price = |term| {
                estimate_with(&site.shader(std::slice::from_ref(term)), pricing, &RuleSet::default())
                    .under(model.objective)
            };
            price(&site.term) - price(&term)
        });
        (saving >= LEAST_SAVING && with_moves >= 0.0).then_some(Improvement { term, saving })
    }
}
