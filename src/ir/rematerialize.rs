//! Giving separate branches their own copies of a value again.
//!
//! ```text
//! before:  t = a * b;  switch { 1: use(t)      2: use(t)      3: ... }
//! after:               switch { 1: use(a * b)  2: use(a * b)  3: ... }
//! ```
//!
//! A graph holds equal expressions once, so a value that several branches computed would move above them all.
//! That is shorter code, but it holds a register on every path. A few values may; the others go back.

use std::borrow::Cow;

use smallvec::SmallVec;

use super::{BlockId, Builder, Cfg, Function, Origin, Properties, Slot, Value};

/// A value is computed ahead only if at least this share of the paths from there needs it.
const LEAST_CHANCE: f32 = 0.25;

type Blocks = SmallVec<[BlockId; 2]>;

impl Function {
    /// This function with each value computed where its source, or placement, has it.
    pub(crate) fn as_placed(&self, cfg: &Cfg) -> Cow<'_, Self> {
        let apart = (!self.is_placed).then(|| self.rematerialized(cfg, &self.slots(), 0));
        apart.flatten().map_or(Cow::Borrowed(self), Cow::Owned)
    }

    /// This function with copies of the values behind `slots` that no one block should compute for all their users, if
    /// there are any. A block may compute `room` lanes ahead for the branches below it.
    pub(crate) fn rematerialized(&self, cfg: &Cfg, slots: &[Slot], room: usize) -> Option<Function> {
        if cfg.order.len() < 3 {
            return None;
        }
        let order = self.graph.reachable(self.values(slots));
        let homes = choose_homes(self, cfg, slots, &order, room);
        let mut function = homes.iter().any(|homes| homes.len() > 1).then(|| self.clone())?;
        make_copies(&mut function, cfg, slots, &order, &homes);
        Some(function)
    }
}

fn make_copies(function: &mut Function, cfg: &Cfg, slots: &[Slot], order: &[Value], homes: &[Blocks]) {
    let mut copies: Vec<SmallVec<[Value; 2]>> = vec![SmallVec::new(); homes.len()];
    let copy_for = |copies: &[SmallVec<[Value; 2]>], value: Value, block: BlockId| {
        // The homes are in preorder, and none dominates another.
        let after = homes[usize::from(value)].partition_point(|&home| cfg.preorder(home) <= cfg.preorder(block));
        copies[usize::from(value)].get(after.saturating_sub(1)).copied().unwrap_or(value)
    };
    for &value in order {
        for (&home, number) in homes[usize::from(value)].iter().zip(0..) {
            let mut node = function.graph[value].map(|arg| copy_for(&copies, arg, home));
            node.copy = number;
            let copy = function.graph.intern(node);
            if let Some(origin) = function.origin(value) {
                // The other copies keep the source line, and go next to their first user.
                let elsewhere = Origin { block: home, slot: u32::MAX, ..origin };
                function.set_origin(
                    copy,
                    if cfg.dominates(origin.block, home) || cfg.dominates(home, origin.block) {
                        origin
                    } else {
                        elsewhere
                    },
                );
            }
            function.note_successor(value, copy, 0);
            copies[usize::from(value)].push(copy);
        }
    }
    for &slot in slots {
        function[slot] = copy_for(&copies, function[slot], function.use_block(slot));
    }
}

/// By block, the chance that it runs, if each way out of a branch is as likely as another.
fn chances(function: &Function, cfg: &Cfg) -> Vec<f32> {
    let mut chances = vec![0.0_f32; function.blocks.len()];
    chances[0] = 1.0;
    for &block in &cfg.order {
        let (chance, targets) = (chances[block.index()], function[block].terminator.successors());
        for target in targets.iter().filter(|&&target| cfg.rank(target) > cfg.rank(block)) {
            chances[target.index()] =
                chance.max(chances[target.index()]).min(chances[target.index()] + chance / targets.len() as f32);
        }
        function[block].merge_block().into_iter().for_each(|end| chances[end.index()] = chance);
    }
    chances
}

/// For each value, by index, the blocks that should each have a copy.
fn choose_homes(function: &Function, cfg: &Cfg, slots: &[Slot], order: &[Value], room: usize) -> Vec<Blocks> {
    let graph = &function.graph;
    let mut blocks = vec![Blocks::new(); graph.len()];
    for &slot in slots.iter().filter(|&&slot| cfg.rank(function.use_block(slot)).is_some()) {
        blocks[usize::from(function[slot])].push(function.use_block(slot));
    }

    let (mut hoisted, chances) = (vec![0; function.blocks.len()], chances(function, cfg));
    for &value in order.iter().rev() {
        let (node, mut users) = (&graph[value], std::mem::take(&mut blocks[usize::from(value)]));
        let is_free = node.op.has(Properties::STRUCTURE);
        if node.args().iter().all(|&arg| is_free && graph[arg].op.is_leaf()) {
            continue;
        }
        users.sort_unstable_by_key(|&block| cfg.preorder(block));
        users.dedup_by(|below, above| cfg.dominates(*above, *below));
        let origin = function.origin(value).map(|origin| origin.block);
        let mut homes = Blocks::new();
        let mut groups: SmallVec<[&[BlockId]; 4]> = SmallVec::from_elem(&users[..], usize::from(!users.is_empty()));
        while let Some(group) = groups.pop() {
            let common = cfg.common_dominator(group[0], group[group.len() - 1]);
            let is_likely = || {
                group.iter().map(|user| chances[user.index()]).sum::<f32>() >= LEAST_CHANCE * chances[common.index()]
            };
            let has_room = !is_free && hoisted[common.index()] + node.ty.size() <= room && is_likely();
            if let Some(origin) = origin.filter(|&origin| cfg.dominates(origin, common)) {
                homes.push(origin);
            } else if group.len() == 1 || has_room {
                hoisted[common.index()] += if group.len() == 1 { 0 } else { node.ty.size() };
                homes.push(common);
            } else {
                groups.extend(group.chunk_by(|&a, &b| cfg.common_dominator(a, b) != common));
            }
        }
        homes.sort_unstable_by_key(|&block| cfg.preorder(block));
        homes.dedup_by(|below, above| cfg.dominates(*above, *below));
        node.args().iter().for_each(|&arg| blocks[usize::from(arg)].extend_from_slice(&homes));
        blocks[usize::from(value)] = homes;
    }
    blocks
}
