//! Choosing the functions that stay calls because their copies would make the module much larger.

/// Nothing is optimized across a call, so only a module that would grow by more than this keeps any. Promotion
/// then removes about half of a front end's instructions again.
const GROWTH_PERCENT: u64 = 300;

/// So many more instructions are allowed besides, which lets small modules inline everything.
const GROWTH_SLACK: u64 = 3000;

/// Each choice takes a pass over the call graph. Real shaders need one to five.
const MAX_CHOICES: usize = 32;

/// For each function, whether to leave it a call: those that save the most are, until the rest is small enough.
/// `calls` has each function's callees, which come before it.
pub fn too_often_called(calls: &[Vec<usize>], sizes: &[u64]) -> Vec<bool> {
    let total: u64 = sizes.iter().sum();
    let mut kept = vec![false; sizes.len()];
    for _ in 0..MAX_CHOICES {
        let (mut copies, mut expanded) = (vec![0_u64; sizes.len()], sizes.to_vec());
        for (caller, callees) in calls.iter().enumerate().rev() {
            copies[caller] = if kept[caller] { 1 } else { copies[caller].max(1) };
            callees.iter().for_each(|&callee| copies[callee] = copies[callee].saturating_add(copies[caller]));
        }
        for (caller, callees) in calls.iter().enumerate() {
            let inlined = callees.iter().filter(|&&callee| !kept[callee]).map(|&callee| expanded[callee]);
            expanded[caller] = inlined.fold(sizes[caller], u64::saturating_add);
        }
        let growth = copies.iter().zip(sizes).map(|(copies, size)| (copies - 1).saturating_mul(*size));
        if growth.fold(0, u64::saturating_add) <= total * GROWTH_PERCENT / 100 + GROWTH_SLACK {
            break;
        }
        let largest = (0..sizes.len()).max_by_key(|&index| (copies[index] - 1).saturating_mul(expanded[index]));
        largest.into_iter().for_each(|index| kept[index] = true);
    }
    kept
}
