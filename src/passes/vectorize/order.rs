//! Keeping packs computable: none may depend on itself, or be ready only after the skeleton needs it.
//!
//! Every item has a level above those of its operands, and a pack's members have one level. Joining two
//! packs lifts the lower one and whatever that pushes up. If the push comes back to the pack, there is a
//! cycle. Readiness in the skeleton is pushed along in the same way.

use smallvec::SmallVec;

use super::flow::{Flow, Id};
use super::packs::Packs;
use crate::ir::{Cfg, Point};

/// Room between the first levels, so that a push dies out after a step or two.
const LEVEL_GAP: u64 = 1024;
/// A join that pushes more items than this is refused, which keeps the pass linear.
const PUSH_BUDGET: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Rank {
    pub level: u64,
    pub ready: Point,
    /// Where the pack is likely to be scheduled.
    pub home: Point,
}

pub(super) struct Order {
    ranks: Vec<Rank>,
    /// Former ranks, to go back to.
    journal: Vec<(Id, Rank)>,
}

impl Order {
    pub fn new(flow: &Flow) -> Self {
        let ranks = flow.items.iter().map(|item| Rank {
            level: u64::from(item.depth) * LEVEL_GAP,
            ready: item.ready,
            home: item.home,
        });
        Self { ranks: ranks.collect(), journal: Vec::new() }
    }

    pub fn rank(&self, id: Id) -> Rank {
        self.ranks[id as usize]
    }

    /// A state to [`Order::rewind`] to.
    pub fn mark(&self) -> usize {
        self.journal.len()
    }

    pub fn rewind(&mut self, mark: usize) {
        for (id, rank) in self.journal.drain(mark..).rev() {
            self.ranks[id as usize] = rank;
        }
    }

    /// Gives two packs one rank, at `home`. If they cannot have one, changes nothing and returns false.
    pub fn align(&mut self, flow: &Flow, cfg: &Cfg, packs: &Packs<'_>, pair: [Id; 2], home: Point) -> bool {
        let (mark, [a, b]) = (self.mark(), pair.map(|pack| self.rank(pack)));
        if !cfg.precedes(a.ready, b.ready) && !cfg.precedes(b.ready, a.ready) {
            return false;
        }
        let joint = Rank { level: a.level.max(b.level), ready: cfg.later(a.ready, b.ready), home };
        let mut pushed: SmallVec<[Id; 8]> = SmallVec::new();
        pair.iter().for_each(|&pack| self.lift(packs, pack, joint, &mut pushed));
        while let Some(id) = pushed.pop() {
            let rank = self.rank(id);
            let mut possible = cfg.precedes(rank.ready, flow[id].deadline) && self.mark() - mark <= PUSH_BUDGET;
            for &user in &flow[id].users {
                let own = self.rank(user);
                let (level, ready) = (own.level.max(rank.level + 1), cfg.later(own.ready, rank.ready));
                let in_pair = pair.contains(&packs.of(user));
                possible &= !in_pair && cfg.precedes(rank.ready, ready);
                if !possible {
                    break;
                }
                self.lift(packs, packs.of(user), Rank { level, ready, ..own }, &mut pushed);
            }
            if !possible {
                self.rewind(mark);
                return false;
            }
        }
        true
    }

    fn lift(&mut self, packs: &Packs<'_>, pack: Id, rank: Rank, pushed: &mut SmallVec<[Id; 8]>) {
        let old = self.rank(pack);
        if old != rank {
            for id in packs.ids(pack) {
                self.journal.push((id, old));
                self.ranks[id as usize] = rank;
                pushed.push(id);
            }
        }
    }
}
