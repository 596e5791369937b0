//! A function's loops, and how often they run.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::{Ranges, Readiness};
use crate::analysis::facts::Facts;
use crate::ir::{BlockId, Cfg, Function, Merge, Phi, Terminator, Value};

/// A loop of a function whose loops are normalized, and whose blocks are in order.
#[derive(Clone, Copy, Debug)]
pub struct Loop {
    pub header: BlockId,
    pub latch: BlockId,
    pub exit: BlockId,
    /// The block that enters it, and the one that goes back to its header.
    pub preheader: BlockId,
    pub back: BlockId,
}

/// A branch that every trip takes, and that can leave the loop.
#[derive(Clone, Copy)]
pub struct ExitTest {
    pub block: BlockId,
    pub condition: Value,
    /// The value of the condition with which the loop goes on.
    pub stays_if: bool,
}

impl Loop {
    /// The loops that can repeat, in order.
    pub fn all(function: &Function, cfg: &Cfg) -> Vec<Self> {
        let of = |header: BlockId| {
            let Some(Merge::Loop { exit, latch }) = function[header].merge else { return None };
            let &[first, second] = cfg.predecessors(header) else { return None };
            let (preheader, back) = (first.min(second), first.max(second));
            (preheader < header && header < latch && latch <= back && back < exit).then_some(Self {
                header,
                latch,
                exit,
                preheader,
                back,
            })
        };
        function.block_ids().filter_map(of).collect()
    }

    /// Its blocks, with those that only break out of it or return.
    pub fn blocks(&self) -> impl Iterator<Item = BlockId> + use<> {
        self.range().map(BlockId)
    }

    pub fn range(&self) -> Range<u32> {
        self.header.0..self.exit.0
    }

    /// The first value of one of its header's phis, and the next.
    pub fn steps(&self, phi: &Phi) -> Option<[Value; 2]> {
        Some([phi.from(self.preheader)?, phi.from(self.back)?])
    }

    /// Its exit tests, the last first.
    pub fn exit_tests(&self, function: &Function, cfg: &Cfg) -> Vec<ExitTest> {
        let on_every_trip = std::iter::successors(Some(self.back), |&block| cfg.dominator(block));
        let is_in_loop =
            |block: BlockId| cfg.loop_depth(block) >= cfg.loop_depth(self.header) && self.range().contains(&block.0);
        let test = |block: BlockId| match function[block].terminator {
            Terminator::Branch { condition, targets: [yes, no] } if is_in_loop(yes) != is_in_loop(no) => {
                Some(ExitTest { block, condition, stays_if: is_in_loop(yes) })
            }
            _ => None,
        };
        let own = on_every_trip.take_while(|&block| block >= self.header);
        own.filter(|&block| cfg.loop_header(block) == Some(self.header)).filter_map(test).collect()
    }

    /// The most times that the loop can pass `test`, if that is known and at most `limit`. With it comes whether each
    /// of those passes is certain, as it is for a loop that counts from a constant to a constant.
    pub fn trips(&self, function: &Function, ready: &Readiness, test: ExitTest, limit: usize) -> Option<(usize, bool)> {
        let counters = self.counters(function, ready, test.condition)?;
        let mut ranges = Ranges::new(function);
        let mut state: Vec<Facts> = counters.iter().map(|&(_, [first, _])| ranges.of(first)).collect();
        let mut is_certain = true;
        for trip in 0..=limit {
            let start = || {
                let mut ranges = Ranges::new(function);
                counters.iter().zip(&state).for_each(|(&(phi, _), &facts)| ranges.set(phi, facts));
                ranges
            };
            ranges = start();
            match ranges.of(test.condition).truth() {
                Some(truth) if truth != test.stays_if => return Some((trip, is_certain)),
                Some(_) => {}
                // Only the first test may be open: that is a loop which shares a few items among many invocations.
                None if trip == 0 => {
                    (ranges, is_certain) = (start(), false);
                    ranges.assume(test.condition, test.stays_if);
                }
                None => return None,
            }
            state = counters.iter().map(|&(_, [_, next])| ranges.of(next)).collect();
        }
        None
    }

    /// The header's phis that a condition depends on, with their steps. `None` if those are many.
    fn counters(&self, function: &Function, ready: &Readiness, condition: Value) -> Option<Vec<(Value, [Value; 2])>> {
        /// A test and the steps of its counters are a few operations.
        const MAX_NODES: usize = 64;
        let (mut counters, mut seen, mut pending) = (Vec::new(), FxHashSet::default(), vec![condition]);
        while let Some(value) = pending.pop() {
            if !ready.is_after(value, BlockId(self.header.0 - 1)) || !seen.insert(value) {
                continue;
            }
            (seen.len() <= MAX_NODES).then_some(())?;
            pending.extend(function.graph[value].args());
            let phi =
                function.leaf(value).and_then(|_| function[self.header].phis.iter().find(|phi| phi.result == value));
            if let Some(steps) = phi.and_then(|phi| self.steps(phi)) {
                counters.push((value, steps));
                pending.push(steps[1]);
            }
        }
        Some(counters)
    }
}
