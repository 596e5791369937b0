//! Choosing the functions that stay calls because their copies would make the module much larger.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Body, Id};

/// Nothing is optimized across a call, so only a module that would grow by more than this keeps any. Promotion
/// then removes about half of a front end's instructions again.
const GROWTH_PERCENT: u64 = 300;

/// So many more instructions are allowed besides, which lets small modules inline everything.
const GROWTH_SLACK: u64 = 3000;

/// Each choice takes a pass over the call graph. Real shaders need one to five.
const MAX_CHOICES: usize = 32;

/// The functions to leave as calls: those that save the most, until the rest is small enough. `bodies` has
/// callees before callers.
pub fn too_often_called(bodies: &[Body]) -> FxHashSet<Id> {
    let index_of: FxHashMap<Id, usize> = bodies.iter().map(|body| body.header.result).zip(0..).collect();
    let calls: Vec<Vec<usize>> = bodies.iter().map(|body| body.callees().map(|id| index_of[&id]).collect()).collect();
    let sizes: Vec<u64> = bodies.iter().map(|body| body.size() as u64).collect();
    let total: u64 = sizes.iter().sum();
    let mut kept = vec![false; bodies.len()];
    for _ in 0..MAX_CHOICES {
        let (mut copies, mut expanded) = (vec![0_u64; bodies.len()], sizes.clone());
        for (caller, callees) in calls.iter().enumerate().rev() {
            copies[caller] = if kept[caller] { 1 } else { copies[caller].max(1) };
            callees.iter().for_each(|&callee| copies[callee] = copies[callee].saturating_add(copies[caller]));
        }
        for (caller, callees) in calls.iter().enumerate() {
            let inlined = callees.iter().filter(|&&callee| !kept[callee]).map(|&callee| expanded[callee]);
            expanded[caller] = inlined.fold(sizes[caller], u64::saturating_add);
        }
        let growth = copies.iter().zip(&sizes).map(|(copies, size)| (copies - 1).saturating_mul(*size));
        if growth.fold(0, u64::saturating_add) <= total * GROWTH_PERCENT / 100 + GROWTH_SLACK {
            break;
        }
        let largest = (0..bodies.len()).max_by_key(|&index| (copies[index] - 1).saturating_mul(expanded[index]));
        largest.into_iter().for_each(|index| kept[index] = true);
    }
    bodies.iter().zip(kept).filter(|(_, kept)| *kept).map(|(body, _)| body.header.result).collect()
}
