//! Turning the phis of small branches into selects, as drivers do, so that rules can see through them.
//!
//! ```text
//! before:  if (c) { t = a * b }  x = phi(t, a)
//! after:   if (c) { }            x = bcsel(c, a * b, a)
//! ```
//!
//! The empty branch stays for the driver to remove. Only arithmetic that cannot trap moves.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{BlockId, Builder, Cfg, Function, Hint, Merge, Mode, Op, Properties, Slot, Terminator, Value};

/// Mesa flattens a branch whose arms have at most this many instructions between them.
const MAX_ARM_INSTRUCTIONS: usize = 8;

/// Flattens the branches whose phis only `slots` feed, and drops those phis' operands from `slots`.
pub(super) fn flatten_small_branches(function: &mut Function, cfg: &Cfg, slots: &mut Vec<Slot>) {
    let phis = phis_among(function, slots);
    let of_blocks = phis.chunk_by(|a, b| a.0 == b.0);
    let selects: FxHashMap<Value, Value> =
        of_blocks.filter_map(|phis| as_selects(function, cfg, phis)).flatten().collect();
    if !selects.is_empty() {
        slots.retain(|&slot| match slot {
            Slot::Phi(block, phi, _) => !selects.contains_key(&function[block].phis[phi as usize].result),
            _ => true,
        });
        let renamed = function.graph.unfold(&function.values(slots), &selects);
        function.rename(slots, &renamed);
    }
}

/// The phis of two or more operands that `slots` belong to, but for those that must keep their value.
pub(super) fn phis_among(function: &Function, slots: &[Slot]) -> Vec<(BlockId, u32)> {
    let is_plain = |&(block, phi): &(BlockId, u32)| {
        function.leaf(function[block].phis[phi as usize].result).is_none_or(|leaf| !leaf.decorated && !leaf.relaxed)
    };
    slots
        .iter()
        .filter_map(|slot| if let Slot::Phi(block, phi, 1) = *slot { Some((block, phi)) } else { None })
        .filter(is_plain)
        .collect()
}

/// For each phi of one block, its result and the select that equals it.
fn as_selects(function: &mut Function, cfg: &Cfg, phis: &[(BlockId, u32)]) -> Option<Vec<(Value, Value)>> {
    let merge = phis[0].0;
    let header = cfg.dominator(merge).filter(|&header| function[header].merge == Some(Merge::Selection(merge)))?;
    let Terminator::Branch { condition, targets } = function[header].terminator else { return None };
    let is_bare = |&arm: &BlockId| {
        let block = &function[arm];
        arm == merge
            || block.phis.is_empty()
                && block.insts.is_empty()
                && matches!(block.terminator, Terminator::Jump(to) if to == merge)
    };
    if !targets.iter().all(is_bare) || targets[0] == targets[1] || function[header].hint == Some(Hint::Keep) {
        return None;
    }
    let edges = targets.map(|arm| if arm == merge { header } else { arm });
    let choices = phis.iter().map(|&(_, phi)| {
        let phi = &function[merge].phis[phi as usize];
        let from = |edge: BlockId| phi.incoming.iter().find(|incoming| incoming.0 == edge).map(|incoming| incoming.1);
        Some((phi.result, [condition, from(edges[0])?, from(edges[1])?]))
    });
    let choices: Vec<(Value, [Value; 3])> = choices.collect::<Option<_>>()?;
    let arms = choices.iter().flat_map(|(_, operands)| operands[1..].iter().copied()).collect();
    let is_cheap =
        arm_instructions(function, &targets.map(|arm| (arm != merge).then_some(arm)), arms)? <= MAX_ARM_INSTRUCTIONS;
    let select = |(result, operands): &(Value, [Value; 3])| {
        Some((*result, function.graph.try_op(Op::Bcsel, operands, Mode::FREE, 0)?))
    };
    choices.iter().filter(|_| is_cheap).map(select).collect()
}

/// How many lanes of arithmetic the source had inside `arms` for these values; `None` if any must stay there.
fn arm_instructions(function: &Function, arms: &[Option<BlockId>; 2], mut pending: Vec<Value>) -> Option<usize> {
    let (mut seen, mut count) = (FxHashSet::default(), 0);
    while let Some(value) = pending.pop().filter(|_| count <= MAX_ARM_INSTRUCTIONS) {
        let node = &function.graph[value];
        let is_inside = function.origin(value).is_none_or(|origin| arms.contains(&Some(origin.block)));
        if is_inside && !node.op.is_leaf() && seen.insert(value) {
            if node.guard().is_some() || node.op.is_compound() {
                return None;
            }
            count += if node.op.has(Properties::STRUCTURE) { 0 } else { node.ty.size() };
            pending.extend(node.args());
        }
    }
    Some(count)
}
