//! Making one branch of two that follow each other.
//!
//! ```text
//! before   if (a) discard;  if (b) discard;        if (c) f();  if (c) g(); else h();
//! after    if (a || b) discard;                    if (c) { f(); g(); } else h();
//! ```
//!
//! Only arithmetic, and loads that may run anywhere, may stand between the two.

use rustc_hash::{FxHashMap, FxHashSet};

use super::unify::may_run_ahead;
use crate::analysis::{Pointers, Readiness};
use crate::ir::{
    Block, BlockId, Builder, Cfg, Editor, Exit, Function, Globals, Hint, Merge, Mode, Op, Phi, Properties, Slot,
    Terminator, Type, Value,
};

/// The most lanes of arithmetic that a discarded invocation may now run before it ends.
const MAX_DELAY: usize = 6;

/// Gives whether any branches were merged. Of three in a row, one call merges two.
pub fn merge_branches(function: &mut Function, globals: &mut Globals) -> bool {
    Pairs::of(function, |_, _| true).is_some_and(|pairs| {
        pairs.merge(function, globals, |editor, pairs, first, second| {
            merge_discards(editor, &pairs.cfg, first, second, &pairs.computed[first.end.index()])
                .or_else(|| merge_twins(editor, pairs, first, second))
        })
    })
}

/// The branches of a function that follow each other.
pub(super) struct Pairs {
    pairs: Vec<(Selection, Selection)>,
    pub cfg: Cfg,
    ready: Readiness,
    /// By block, the arithmetic that the source has there.
    computed: Vec<Vec<Value>>,
}

impl Pairs {
    /// Those that are wanted, if there are any.
    pub fn of(function: &Function, is_wanted: impl Fn(Selection, Selection) -> bool) -> Option<Self> {
        let follows =
            |id: BlockId| Some((selection(function, id)?, selection(function, selection(function, id)?.end)?));
        let pairs: Vec<_> = function.block_ids().filter_map(follows).filter(|it| is_wanted(it.0, it.1)).collect();
        pairs.first()?;
        let mut computed = vec![Vec::new(); function.blocks.len()];
        for value in
            (0..function.graph.len()).map(Value::from).filter(|&it| !function.graph[it].op.has(Properties::STRUCTURE))
        {
            function.origin(value).into_iter().for_each(|origin| computed[origin.block.index()].push(value));
        }
        Some(Self { pairs, cfg: Cfg::of(function), ready: Readiness::of(function), computed })
    }

    /// Tries `merge` on each pair that has nothing between them which must stay there. Gives whether any changed.
    pub fn merge(
        &self,
        function: &mut Function,
        globals: &mut Globals,
        merge: impl Fn(&mut Editor<'_>, &Self, Selection, Selection) -> Option<()>,
    ) -> bool {
        let pointers = Pointers::of(function);
        let guards: FxHashSet<BlockId> =
            (0..function.graph.len()).filter_map(|index| function.graph[index.into()].guard()).collect();
        let (mut editor, mut untouched_from) = (Editor::new(function, globals), BlockId(0));
        for &(first, second) in &self.pairs {
            let is_bare = editor.function[first.end]
                .insts
                .iter()
                .all(|inst| may_run_ahead(inst, editor.function, editor.globals, &pointers));
            if first.header >= untouched_from && is_bare && !guards.contains(&first.end) {
                let merged = merge(&mut editor, self, first, second);
                untouched_from = merged.map_or(untouched_from, |()| BlockId(second.end.0 + 1));
            }
        }
        let merged = editor.finish();
        if merged {
            super::simplify_cfg(function, globals);
        }
        merged
    }

    /// Gives `slots` the `chosen` values in place of the phis of `end`. It looks only at what comes after those, since
    /// it runs once for each pair.
    pub fn choose(&self, function: &mut Function, slots: &[Slot], end: BlockId, chosen: &FxHashMap<Value, Value>) {
        let (mut copies, mut pending) = (chosen.clone(), function.values(slots));
        let known = |copies: &FxHashMap<Value, Value>, value: Value| {
            copies.get(&value).copied().or((!self.ready.is_after(value, BlockId(end.0 - 1))).then_some(value))
        };
        while let Some(&value) = pending.last() {
            let node = function.graph[value];
            if known(&copies, value).is_some() {
                pending.pop();
            } else if let Some(&missing) = node.args().iter().find(|&&arg| known(&copies, arg).is_none()) {
                pending.push(missing);
            } else {
                let copy = function.graph.add(node.map(|arg| known(&copies, arg).unwrap_or(arg)));
                function.origin(value).into_iter().for_each(|origin| function.set_origin(copy, origin));
                copies.insert(value, copy);
            }
        }
        slots.iter().for_each(|&slot| function[slot] = known(&copies, function[slot]).unwrap_or(function[slot]));
    }

    /// Whether the phis between two branches can go below the second.
    pub fn phis_may_move(&self, editor: &Editor<'_>, first: Selection, second: Selection) -> bool {
        let function = &*editor.function;
        let is_plain = |phi: &Phi| editor.is_replaceable(phi.result) && function.graph.ty(phi.result) != Type::OPAQUE;
        // Work on a phi that the second branch shares with later code would be done twice.
        let needs_phi = |&value: &Value| {
            self.ready.is_after(value, BlockId(first.end.0 - 1)) && !function.graph.ty(value).is_bool()
        };
        // A `break` would pass the block that the phis move to.
        let mut targets = (second.header.0..second.end.0).flat_map(|it| function[BlockId(it)].terminator.successors());
        function[first.end].phis.iter().all(is_plain)
            && !self.computed[first.end.index()].iter().any(needs_phi)
            && targets.all(|target| second.header < target && target <= second.end)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Selection {
    pub header: BlockId,
    pub condition: Value,
    pub targets: [BlockId; 2],
    pub end: BlockId,
}

impl Selection {
    /// The block from which each arm goes on to the end.
    pub fn lasts(self, function: &Function, cfg: &Cfg) -> Option<[BlockId; 2]> {
        let &[a, b] = cfg.predecessors(self.end) else { return None };
        let last = |arm: BlockId| match arm == self.end {
            true => Some(self.header),
            false => [a, b].into_iter().find(|&from| {
                cfg.predecessors(arm) == [self.header]
                    && cfg.dominates(arm, from)
                    && matches!(function[from].terminator, Terminator::Jump(_))
            }),
        };
        Some([last(self.targets[0])?, last(self.targets[1])?])
    }
}

fn selection(function: &Function, header: BlockId) -> Option<Selection> {
    match function[header] {
        Block {
            merge: Some(Merge::Selection(end)),
            terminator: Terminator::Branch { condition, targets },
            hint,
            feeds_position: false,
            ..
        } if hint != Some(Hint::Keep) && targets[0] != targets[1] && end > header => {
            Some(Selection { header, condition, targets, end })
        }
        _ => None,
    }
}

fn merge_discards(
    editor: &mut Editor<'_>,
    cfg: &Cfg,
    first: Selection,
    second: Selection,
    between: &[Value],
) -> Option<()> {
    let function = &mut *editor.function;
    let is_empty = |block: BlockId| function[block].insts.is_empty() && function[block].phis.is_empty();
    // Which arm discards, and how.
    let discards = |it: Selection| {
        let side = (0..2).find(|&side| matches!(&function[it.targets[side]].terminator, Terminator::Exit(Exit::Kill, args) if args.is_empty()))?;
        let (kills, other) = (it.targets[side], it.targets[1 - side]);
        let goes_on = other == it.end || (is_empty(other) && function[other].terminator.successors() == [it.end]);
        (kills != it.end
            && is_empty(kills)
            && goes_on
            && function[it.end].phis.is_empty()
            && cfg.predecessors(it.end).len() == 1)
            .then_some((side, function[kills].tag))
    };
    let ((first_side, how), (second_side, other_how)) = (discards(first)?, discards(second)?);
    let delay: usize = between.iter().map(|&value| function.graph.ty(value).size()).sum();
    (how == other_how && delay <= MAX_DELAY).then_some(())?;
    let mut ends = |condition: Value, side: usize| {
        if side == 0 { condition } else { function.graph.op(Op::Inot, &[condition], Mode::FREE) }
    };
    let either = [ends(first.condition, first_side), ends(second.condition, second_side)];
    let condition = function.graph.op(Op::Ior, &either, Mode::FREE);
    function[second.header].terminator =
        Terminator::Branch { condition, targets: [second.targets[second_side], second.targets[1 - second_side]] };
    let block = &mut function[first.header];
    (block.merge, block.hint, block.terminator) = (None, None, Terminator::Jump(first.end));
    editor.touch();
    Some(())
}

/// Each arm of the first branch goes straight on to that of the second.
fn merge_twins(editor: &mut Editor<'_>, pairs: &Pairs, first: Selection, mut second: Selection) -> Option<()> {
    let function = &*editor.function;
    let negates = |a: Value, b: Value| function.graph[a].op == Op::Inot && function.graph[a].args() == [b];
    if negates(first.condition, second.condition) || negates(second.condition, first.condition) {
        second.targets.swap(0, 1);
    } else if first.condition != second.condition {
        return None;
    }
    let (early, late) = (first.lasts(function, &pairs.cfg)?, second.lasts(function, &pairs.cfg)?);
    let phis = function[first.end].phis.clone();
    // Code that both arms of the second share would be computed twice, once from each operand of a phi.
    let has_one_arm = second.targets.contains(&second.end);
    (phis.is_empty() || (has_one_arm && pairs.phis_may_move(editor, first, second))).then_some(())?;

    let mut ends = [first.header; 2];
    for side in 0..2 {
        let chosen: FxHashMap<Value, Value> =
            phis.iter().filter_map(|phi| Some((phi.result, phi.from(early[side])?))).collect();
        let arm = second.targets[side];
        let blocks = arm.0..if second.targets[1 - side] > arm { second.targets[1 - side].0 } else { second.end.0 };
        let mut slots = editor.function.slots_of(blocks.map(BlockId));
        let phi_slots = editor.function.slots_of([second.end].into_iter()).into_iter();
        slots.extend(
            phi_slots.filter(|&slot| matches!(slot, Slot::Phi(..)) && editor.function.use_block(slot) == late[side]),
        );
        if !chosen.is_empty() {
            pairs.choose(editor.function, &slots, first.end, &chosen);
        }
        ends[side] = if arm == second.end { early[side] } else { late[side] };
    }
    for phi in &mut editor.function[second.end].phis {
        phi.incoming = (0..2).filter_map(|side| Some((ends[side], phi.from(late[side])?))).collect();
    }
    for mut phi in std::mem::take(&mut editor.function[first.end].phis) {
        phi.incoming = (0..2).filter_map(|side| Some((ends[side], phi.from(early[side])?))).collect();
        editor.function[second.end].phis.push(phi);
    }
    editor.move_code(first.end, first.header);
    let mut targets = first.targets;
    for side in 0..2 {
        match early[side] == first.header {
            true => targets[side] = second.targets[side],
            false => editor.function[early[side]].terminator = Terminator::Jump(second.targets[side]),
        }
    }
    let block = &mut editor.function[first.header];
    (block.merge, block.terminator) =
        (Some(Merge::Selection(second.end)), Terminator::Branch { condition: first.condition, targets });
    Some(())
}
