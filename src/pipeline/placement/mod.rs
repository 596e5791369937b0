//! Deciding where each value is computed, so that a result needs few more registers than its source, or fewer.
//!
//! Three steps: branches get their own copies of values that they only share by chance, values sink to their uses if
//! that frees registers, and work leaves loops while there are registers for it. What feeds `Position` keeps its order.

mod hoist;

use hoist::hoist;

use crate::analysis::safety::Partition;
use crate::egraph::cost::{pressure, profile, sinkings};
use crate::ir::{Cfg, Function, Schedule, Slot, Value};
use crate::target::{Model, Pressure};

/// How many lanes one block may compute ahead for the branches below it.
const SHARED_LANES: usize = 12;
/// A result may hold this many lanes more than its source, or this share more.
const SPARE_LANES: f64 = 5.0;
const SPARE_SHARE: f64 = 0.08;
/// But only while that makes it slower by less than this factor.
const MAX_SLOWDOWN: f64 = 1.05;
/// The most lanes that leave one loop. Beyond it, an error in the estimate would cost too much.
const MAX_CARRIED_LANES: f64 = 16.0;
/// A value that leaves a loop often ends the life of its operands there, which makes room for another round.
const HOISTING_ROUNDS: usize = 2;
/// Sinking gives up the source's order, and with it some hiding of latency. It must save this share of the cost.
const LEAST_SINKING_GAIN: f64 = 0.02;

/// What placement knows of a function from before it was rewritten.
pub(super) struct Placement<'a> {
    cfg: &'a Cfg,
    model: &'a Model,
    source: Pressure,
    /// Whether no value may live longer than it must.
    frugal: bool,
}

impl<'a> Placement<'a> {
    pub fn new(function: &Function, cfg: &'a Cfg, model: &'a Model, frugal: bool) -> Self {
        Self { cfg, model, source: pressure(function, cfg, model), frugal }
    }

    /// Takes back a change of `slots` from `earlier` that only made the module smaller, if it costs registers. A matrix
    /// product of nine samples holds them all, where a running sum holds one.
    pub fn undo_if_it_costs_registers(&self, function: &mut Function, slots: &[Slot], earlier: &[Value]) {
        let (later, lanes) = (function.values(slots), pressure(function, self.cfg, self.model).lanes);
        if lanes > self.lane_limit() {
            function.assign(slots, earlier);
            if pressure(function, self.cfg, self.model).lanes >= lanes {
                function.assign(slots, &later);
            }
        }
    }

    /// Places the values of the rewritten function.
    pub fn place(&self, function: &mut Function, parts: &Partition) {
        let lanes = self.rematerialize(function, &[&parts.position[..], &parts.rest].concat());
        let mut is_fixed = vec![false; function.graph.len()];
        let fixed = function.graph.reachable(function.values(&[&parts.position[..], &parts.invariant].concat()));
        fixed.into_iter().for_each(|value| is_fixed[usize::from(value)] = true);
        let may_move = |value: Value| !is_fixed[usize::from(value)];
        self.sink(function, lanes, &may_move);
        self.hoist(function, &may_move);
        function.is_placed = true;
    }

    /// Branches share a few values, which is shorter code, unless that takes too many lanes. Returns how many it takes.
    fn rematerialize(&self, function: &mut Function, slots: &[Slot]) -> f64 {
        let mut chosen = function.rematerialized(self.cfg, slots, if self.frugal { 0 } else { SHARED_LANES });
        let mut lanes = self.lanes(chosen.as_ref().unwrap_or(function));
        if lanes > self.lane_limit()
            && let Some(apart) = function.rematerialized(self.cfg, slots, 0)
            && let fewer = self.lanes(&apart)
            && fewer < lanes
        {
            (chosen, lanes) = (Some(apart), fewer);
        }
        if let Some(chosen) = chosen {
            *function = chosen;
        }
        lanes
    }

    fn sink(&self, function: &mut Function, lanes: f64, may_move: &dyn Fn(Value) -> bool) {
        let limit = self.lane_limit();
        let pays = |fewer: f64| {
            self.slowdown(fewer) < (1.0 - LEAST_SINKING_GAIN) * self.slowdown(lanes) || (lanes > limit && fewer < lanes)
        };
        if pays(0.0) {
            let mut sunk = function.clone();
            let moves = sinkings(function, self.cfg, &Schedule::new(function, self.cfg), self.model, may_move);
            moves.into_iter().for_each(|(value, block)| sunk.postpone(value, block));
            if pays(self.lanes(&sunk)) {
                *function = sunk;
            }
        }
    }

    fn hoist(&self, function: &mut Function, may_move: &dyn Fn(Value) -> bool) {
        if self.frugal || self.cfg.order.iter().all(|&block| self.cfg.loop_depth(block) == 0) {
            return;
        }
        let mut limits: Option<Vec<f64>> = None;
        for _ in 0..HOISTING_ROUNDS {
            let schedule = Schedule::new(function, self.cfg);
            let live = profile(function, self.cfg, &schedule, self.model).loop_lanes;
            let limit = self.lane_limit();
            let limits =
                limits.get_or_insert_with(|| live.iter().map(|lanes| limit.min(lanes + MAX_CARRIED_LANES)).collect());
            let mut room: Vec<f64> = limits.iter().zip(live).map(|(limit, lanes)| limit - lanes).collect();
            if !hoist(function, self.cfg, &schedule, self.model, may_move, &mut room) {
                break;
            }
        }
    }

    /// The most lanes that the result should hold.
    fn lane_limit(&self) -> f64 {
        let lanes = self.source.lanes;
        let most = if self.frugal { 0.0 } else { SPARE_LANES.max(SPARE_SHARE * lanes) };
        let spares = (0..=most as u32).rev().map(f64::from);
        spares
            .map(|spare| lanes + spare)
            .find(|&more| self.slowdown(more) < MAX_SLOWDOWN * self.slowdown(lanes))
            .unwrap_or(lanes)
    }

    /// What the registers for this many lanes cost, as a factor on the work of a typical shader that needs them.
    fn slowdown(&self, lanes: f64) -> f64 {
        /// Instructions for each live lane.
        const TYPICAL_WORK: f64 = 10.0;
        let work = TYPICAL_WORK * self.source.lanes.max(1.0);
        self.model.with_registers(work, self.model.registers.count(Pressure { lanes, ..self.source })) / work
    }

    fn lanes(&self, function: &Function) -> f64 {
        profile(function, self.cfg, &Schedule::new(function, self.cfg), self.model).pressure.lanes
    }
}
