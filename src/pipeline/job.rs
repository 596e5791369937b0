//! The e-graph's work on one function.
//!
//! What feeds an `Invariant` output stays as it is. What feeds `Position` is decided first and alone, so that two
//! shaders that share the expression still do afterwards. The rest comes last, and may use the values of both.

use super::factor_phis::share_common_tails;
use super::hints::flatten_up_to;
use super::placement::Placement;
use super::stages::{Frozen, Stages, Start, computes_on_vectors};
use super::{Options, Part, Pass, Reader, Scope, Variant};
use crate::analysis::safety::Partition;
use crate::egraph::cost::{Cleaned, Estimate};
use crate::ir::{Cfg, Function, Properties, Slot, Value};
use crate::passes::undef::{self, Policy, Resolved};
use crate::passes::vectorize::{Goal, vectorize};

/// Less than this is no instruction saved.
const LEAST_GAIN: f64 = 0.5;

/// A position is rewritten blind to the other outputs. One instruction saved on scalars is mostly a lane that is no
/// longer computed, which they may still need.
const LEAST_POSITION_GAIN: f64 = 1.5;

/// One function, on its way through the stages.
pub(super) struct Job<'a, 'o> {
    pub stages: Stages<'a, 'o>,
    pub function: &'a mut Function,
    pub cfg: &'a Cfg,
    pub number: usize,
    pub nan_allowed: bool,
    /// Whether the function has been rewritten before, so that its position is final.
    pub is_repeat: bool,
}

/// What is known of whether a function is better than its source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Gain {
    /// It is not.
    #[default]
    None,
    /// The final estimate will tell.
    Likely,
    /// It has a change that must be written, or that gains in a way that no estimate sees.
    Certain,
    /// Its position has changed, so it is written whatever else happens.
    Position,
}

/// What has been decided so far.
#[derive(Default)]
struct Decided {
    gain: Gain,
    frozen: Frozen,
    cost: Estimate,
}

impl Job<'_, '_> {
    /// Rewrites the function, and gives what it has gained in all, given what it had. Unless that is nothing, its
    /// values are then packed and placed.
    pub fn optimize(mut self, parts: &Partition, gain: Gain) -> Gain {
        let (model, variant) = (self.stages.driver.model, self.stages.options.variant);
        let placement = Placement::new(self.function, self.cfg, model, variant.frugal);
        self.function.is_placed = false;
        let had_vectors = [&parts.position, &parts.rest].map(|slots| self.has_vector_arithmetic(slots));
        let baseline = self.baseline(&[&parts.invariant[..], &parts.position, &parts.rest].concat(), &[]);
        let keeps_position = variant.keeps_position || self.is_repeat || self.stages.options.for_size;
        let (open, kept) = parts.position.split_at(if keeps_position { 0 } else { parts.position.len() });
        let mut decided = self.decide_position(open);
        let position_changed = decided.gain == Gain::Position;
        decided.gain = decided.gain.max(gain);
        self.freeze(kept, &mut decided);
        self.freeze(&parts.invariant, &mut decided);
        match variant.scope {
            Scope::PositionOnly => {}
            Scope::Essentials => decided.gain = decided.gain.max(self.choose_undefs(&parts.rest)),
            _ => self.decide_rest(&parts.rest, &mut decided, baseline),
        }
        if decided.gain == Gain::None
            && !(variant.scope == Scope::Gains && !variant.frugal && self.repeats_work(&parts.rest))
        {
            return Gain::None;
        }

        if variant.scope == Scope::Essentials && !position_changed {
            return decided.gain;
        }

        if !model.features.vec4 && !model.preshader && self.stages.options.reader != Reader::Listing {
            // The rest shares no work with a position unless both are packed.
            let packs_rest = had_vectors[1] && !(variant.frugal && parts.position.is_empty());
            let unpacked = self.function.values(&parts.rest);
            for (slots, shorten) in [(&parts.position, position_changed && had_vectors[0]), (&parts.rest, packs_rest)] {
                if shorten {
                    self.pack(slots, Goal::Size);
                }
            }
            placement.undo_if_it_costs_registers(self.function, &parts.rest, &unpacked);
        }
        placement.place(self.function, parts);
        if let Some(limit) = variant.flattens {
            flatten_up_to(self.function, self.cfg, &parts.rest, limit);
        }
        // A driver may group a position's sums by the order in which it meets them.
        if parts.position.is_empty() && parts.invariant.is_empty() {
            self.function.order = variant.order;
        }
        decided.gain.max(Gain::Likely)
    }

    /// Whether several branches compute one value, which placement may let them share.
    fn repeats_work(&self, slots: &[Slot]) -> bool {
        self.function.rematerialized(self.cfg, slots, 0).is_some()
    }

    fn decide_position(&mut self, slots: &[Slot]) -> Decided {
        if slots.is_empty() {
            return Decided::default();
        }
        // Unrelated code can move a load out of a loop, so loops must not count here.
        let without_loops = self.stages.driver.surroundings.without_loops();
        let surroundings = std::mem::replace(&mut self.stages.driver.surroundings, without_loops);
        let original = self.function.values(slots);
        let baseline = self.baseline(slots, &[]);
        let before = baseline.estimate(self.stages.driver.model);
        let undefs_chosen = self.choose_undefs(slots);
        let (frozen, cost) =
            self.rewrite(slots, &Frozen::default(), Start::Source(Some(baseline.into())), Variant::default());
        self.stages.driver.surroundings = surroundings;

        let least = if self.stages.driver.model.features.vec4 { 0.0 } else { LEAST_POSITION_GAIN };
        let changed = undefs_chosen != Gain::None || self.is_gain(&before, &cost, least);
        self.announce(Part::Position, changed);
        if changed {
            return Decided { gain: Gain::Position, frozen, cost };
        }
        self.function.assign(slots, &original);
        Decided {
            gain: Gain::None,
            frozen: Frozen { vector_roots: original.clone(), roots: original, ..Frozen::default() },
            cost: before,
        }
    }

    /// Adds expressions that stay as they are.
    fn freeze(&mut self, slots: &[Slot], decided: &mut Decided) {
        if !slots.is_empty() {
            decided.cost += &self.baseline(slots, &decided.frozen.roots).estimate(self.stages.driver.model);
            decided.frozen.roots.extend(self.function.values(slots));
            decided.frozen.vector_roots.extend(self.function.values(slots));
        }
    }

    /// `baseline` is that of the whole function.
    fn decide_rest(&mut self, slots: &[Slot], decided: &mut Decided, baseline: Cleaned) {
        let variant = self.stages.options.variant;
        let before = baseline.estimate(self.stages.driver.model);
        let undefs_chosen = self.choose_undefs(slots);
        self.share_tails(slots);
        let reusable = decided.frozen.roots.is_empty().then(|| baseline.into());
        let start = if self.is_repeat { Start::Result } else { Start::Source(reusable) };
        let mut cost = self.rewrite(slots, &decided.frozen, start, variant).1;
        // Arms that were spelled differently may be alike now.
        if self.share_tails(slots) || variant.repeated {
            cost = self.rewrite(slots, &decided.frozen, Start::Result, variant).1;
        }
        decided.cost += &cost;
        decided.gain = decided.gain.max(undefs_chosen);
        if variant.scope == Scope::Everything || self.stages.options.chaos.is_some() {
            decided.gain = decided.gain.max(Gain::Certain);
        } else if self.is_gain(&before, &decided.cost, 0.0) {
            decided.gain = decided.gain.max(Gain::Likely);
        }
        self.announce(Part::Rest, decided.gain != Gain::None);
    }

    /// Whether any work moved below a phi.
    fn share_tails(&mut self, slots: &[Slot]) -> bool {
        let Options { variant, rewrite_limit, .. } = *self.stages.options;
        let may_move = variant.scope != Scope::VectorsOnly && !variant.keeps_phis && rewrite_limit != Some(0);
        may_move && self.stages.options.runs(Pass::FactorPhis) && share_common_tails(self.function, self.cfg, slots)
    }

    /// Gives `slots` their cheapest form, packed where the target runs lanes together.
    fn rewrite(&mut self, slots: &[Slot], frozen: &Frozen, start: Start, variant: Variant) -> (Frozen, Estimate) {
        let roots = self.function.values(slots);
        let (mut result, mut cost) = self.stages.optimize(self.function, (slots, &roots), frozen, start, variant);
        self.function.assign(slots, &result.roots);
        if self.stages.options.runs(Pass::Vectorize) && self.pack(slots, Goal::Speed) {
            result.roots = self.function.values(slots);
            cost = self.baseline(slots, &frozen.roots).estimate(self.stages.driver.model);
        }
        (result, cost)
    }

    fn is_gain(&self, before: &Estimate, after: &Estimate, margin: f64) -> bool {
        let (options, model) = (self.stages.options, self.stages.driver.model);
        let gain = before.work(model) - after.work(model);
        // A preshader's planner has its own verdict, and needs the constants folded.
        model.preshader || options.reader != Reader::Driver || options.chaos.is_some() || gain >= margin.max(LEAST_GAIN)
    }

    fn announce(&mut self, part: Part, kept: bool) {
        if let Some(observer) = &mut self.stages.observer {
            observer.verdict(self.number, part, kept);
        }
    }

    /// An undef that gets a value must keep it. Dropping one is an optimization like any other.
    fn choose_undefs(&mut self, slots: &[Slot]) -> Gain {
        let (options, objective) = (self.stages.options, self.stages.driver.model.objective);
        let policy = if options.runs(Pass::Undef) { options.undef.unwrap_or(Policy::Zero) } else { Policy::Keep };
        let mut price = |function: &mut Function, roots: &[Value]| {
            let observer = self.stages.observer.take();
            let (_, cost) = self.stages.optimize(
                function,
                (&[], roots),
                &Frozen::default(),
                Start::Source(None),
                Variant::default(),
            );
            self.stages.observer = observer;
            cost.under(objective)
        };
        match undef::resolve(self.function, slots, policy, self.nan_allowed, &mut price) {
            Resolved::Nothing => Gain::None,
            Resolved::Dropped => Gain::Likely,
            Resolved::Chosen => Gain::Certain,
        }
    }

    /// Whether packing saved any instruction.
    fn pack(&mut self, slots: &[Slot], goal: Goal) -> bool {
        let filter = self.stages.options.vectorize_filter.as_deref();
        vectorize(self.function, self.stages.driver.model, goal, slots, filter) > 0.0
    }

    fn baseline(&mut self, slots: &[Slot], frozen: &[Value]) -> Cleaned {
        let roots = self.function.values(slots);
        self.stages.baseline(self.function, &roots, frozen)
    }

    fn has_vector_arithmetic(&self, slots: &[Slot]) -> bool {
        computes_on_vectors(&self.function.graph, &self.function.values(slots), |op| !op.has(Properties::STRUCTURE))
    }
}
