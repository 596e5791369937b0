//! Branches as selects: one term for what comes of the paths between two blocks.
//!
//! ```text
//! before:  if (a) { if (b) discard; x = 1 } else x = 2
//! after:   x = a ? 1 : 2
//! ```
//!
//! The host computes every arm, which is safe since none of its operations can fail. A loop on the way counts by its
//! last trip, which is the one that leaves it.

use rustc_hash::{FxHashMap, FxHashSet};

use super::terms::{Term, Terms};
use crate::ir::{BlockId, Builder, Cfg, Function, Op, Scalar, Terminator};

/// More blocks than this are not followed, which keeps the time linear. Real uniform branches have a few dozen.
const MAX_BLOCKS: usize = 256;

/// What comes of a path.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    /// It does not matter.
    Any,
    Is(Term),
}

/// The paths from one block to another that it dominates, or back to itself.
pub struct Paths<'a> {
    pub from: BlockId,
    pub to: BlockId,
    /// The fate of those that arrive from each of these blocks.
    pub arrivals: &'a [(BlockId, Fate)],
    /// The fate of those that never arrive.
    pub elsewhere: Fate,
}

impl Paths<'_> {
    /// The blocks on the way, last first.
    pub fn blocks(&self, cfg: &Cfg) -> Option<Vec<BlockId>> {
        let mut pending: Vec<BlockId> = self.arrivals.iter().map(|arrival| arrival.0).collect();
        let mut seen = FxHashSet::default();
        while let Some(block) = pending.pop() {
            if seen.insert(block) && block != self.from {
                pending.extend(cfg.predecessors(block));
            }
            if seen.len() > MAX_BLOCKS {
                return None;
            }
        }
        let mut blocks: Vec<BlockId> = seen.into_iter().filter(|&block| cfg.rank(block).is_some()).collect();
        blocks.sort_by_key(|&block| std::cmp::Reverse(cfg.rank(block)));
        Some(blocks)
    }
}

/// The fate of the path that is taken. `blocks` are those of `paths`, each with the term that it tests, if it has one.
/// `None` if the fate depends on a test that has none.
pub fn follow(
    paths: &Paths<'_>,
    function: &Function,
    cfg: &Cfg,
    blocks: impl Iterator<Item = (BlockId, Option<Term>)>,
    terms: &mut Terms,
) -> Option<Term> {
    let mut fates: FxHashMap<BlockId, Fate> = FxHashMap::default();
    for (block, tested) in blocks {
        let arrival = paths.arrivals.iter().find(|arrival| arrival.0 == block);
        let fate_of = |target: BlockId| match arrival {
            Some(arrival) if target == paths.to => arrival.1,
            _ if target != paths.from && cfg.dominates(target, block) => Fate::Any,
            _ => fates.get(&target).copied().unwrap_or(paths.elsewhere),
        };
        let fate = match &function[block].terminator {
            Terminator::Jump(target) => fate_of(*target),
            Terminator::Branch { targets, .. } => choose(terms, |_| tested, targets.map(fate_of))?,
            Terminator::Switch { cases, default, .. } => {
                cases.iter().rev().try_fold(fate_of(*default), |otherwise, &(bits, target)| {
                    let matches = |terms: &mut Terms| {
                        let case = terms.constant(Scalar::new(terms.ty(tested?), bits));
                        Some(terms.apply(Op::Ieq, [tested?, case]))
                    };
                    choose(terms, matches, [fate_of(target), otherwise])
                })?
            }
            Terminator::Exit(..) => paths.elsewhere,
        };
        fates.insert(block, fate);
    }
    if let Fate::Is(term) = *fates.get(&paths.from)? { Some(term) } else { None }
}

fn choose(terms: &mut Terms, condition: impl FnOnce(&mut Terms) -> Option<Term>, fates: [Fate; 2]) -> Option<Fate> {
    match fates {
        [Fate::Is(yes), Fate::Is(no)] if yes != no => {
            condition(terms).map(|holds| Fate::Is(terms.select(holds, yes, no)))
        }
        [Fate::Any, fate] | [fate, _] => Some(fate),
    }
}
