//! Running both arms of a branch, and selecting.
//!
//! ```text
//! before   if (c) { t = a * b }  x = phi(t, a)
//! after    x = bcsel(c, a * b, a)
//! ```
//!
//! Rules can then see through what was a phi. Only work that cannot trap moves: arithmetic without a guard, and loads
//! of inputs and uniforms at fixed places. A branch that decides a position stays, since whether its arms are small
//! depends on unrelated code.

use rustc_hash::FxHashSet;

use super::unify::may_run_ahead;
use crate::analysis::Pointers;
use crate::ir::{
    Block, BlockId, Builder, Cfg, Editor, Function, Globals, Hint, Inst, Merge, Mode, Op, Properties, Terminator, Type,
    Value,
};

/// Mesa flattens a branch whose arms have at most this many instructions between them.
pub const SMALL_ARMS: usize = 8;

/// Converts each branch whose arms have at most `limit` lanes of arithmetic. Gives whether there was any.
pub fn if_convert(function: &mut Function, globals: &mut Globals, limit: usize) -> bool {
    if function.blocks.len() < 2 {
        return false;
    }
    let cfg = Cfg::of(function);
    let mut last_guards: Vec<BlockId> = Vec::with_capacity(function.graph.len());
    for node in (0..function.graph.len()).map(|index| &function.graph[index.into()]) {
        let of_operands = node.args().iter().map(|&arg| last_guards[usize::from(arg)]);
        last_guards.push(of_operands.fold(node.guard().unwrap_or_default(), BlockId::max));
    }
    let pointers = Pointers::of(function);
    let selected_guards = vec![BlockId(0); function.blocks.len()];
    let editor = Editor::new(function, globals);
    let mut converter = Converter { editor, cfg: &cfg, pointers, last_guards, selected_guards, limit };
    // Backwards, so that an arm is as simple as it will get before its header's turn.
    converter.editor.function.block_ids().rev().for_each(|header| _ = converter.convert(header));
    converter.editor.finish()
}

struct Converter<'a> {
    editor: Editor<'a>,
    cfg: &'a Cfg,
    pointers: Pointers,
    /// By value, the last block that guards any part of it.
    last_guards: Vec<BlockId>,
    /// By block, the same for the selects that have been made in it.
    selected_guards: Vec<BlockId>,
    limit: usize,
}

impl Converter<'_> {
    fn convert(&mut self, header: BlockId) -> Option<()> {
        let function = &*self.editor.function;
        let Block {
            merge: Some(Merge::Selection(merge)),
            terminator: Terminator::Branch { condition, targets },
            hint,
            ..
        } = function[header]
        else {
            return None;
        };
        let is_plain = |&arm: &BlockId| {
            let block = &function[arm];
            arm == merge
                || (block.phis.is_empty() && self.cfg.predecessors(arm).len() == 1 && block.merge.is_none())
                    && matches!(block.terminator, Terminator::Jump(next) if next == merge)
                    && block.insts.iter().all(|inst| self.may_run_ahead(inst))
        };
        let stays = hint == Some(Hint::Keep) || function[header].feeds_position || merge < header;
        if stays || targets[0] == targets[1] || self.cfg.predecessors(merge).len() != 2 || !targets.iter().all(is_plain)
        {
            return None;
        }
        let edges = targets.map(|arm| if arm == merge { header } else { arm });
        let choices = function[merge].phis.iter().map(|phi| {
            let ty = function.graph.ty(phi.result);
            let selects = ty != Type::OPAQUE && !ty.is_matrix() && ty.lanes <= Type::MAX_LANES;
            (selects && self.editor.is_replaceable(phi.result)).then_some(())?;
            Some((phi.result, [condition, phi.from(edges[0])?, phi.from(edges[1])?]))
        });
        let choices: Vec<(Value, [Value; 3])> = choices.collect::<Option<_>>()?;
        let arms = edges.iter().filter(|&&arm| arm != header).flat_map(|&arm| &function[arm].insts);
        let needed = choices.iter().flat_map(|(_, operands)| &operands[1..]).chain(arms.flat_map(|inst| &inst.args));
        let needed: Vec<Value> = needed.copied().collect();
        let guard_of = |value: &Value| self.last_guards.get(usize::from(*value)).copied().unwrap_or_default();
        let inner = edges.iter().map(|arm| self.selected_guards[arm.index()]);
        let guard = needed.iter().map(guard_of).chain(inner).fold(BlockId(0), BlockId::max);
        (guard <= header && self.is_small(header, merge, needed)).then_some(())?;
        self.selected_guards[header.index()] = guard.max(guard_of(&condition)).max(self.selected_guards[merge.index()]);

        for (result, operands) in choices {
            let select = self.editor.function.graph.op(Op::Bcsel, &operands, Mode::FREE);
            self.editor.replace(result, select);
        }
        self.editor.function[merge].phis.clear();
        for block in edges.into_iter().filter(|&arm| arm != header).chain([merge]) {
            self.editor.move_code(block, header);
        }
        self.editor.move_exit(merge, header);
        Some(())
    }

    fn may_run_ahead(&self, inst: &Inst) -> bool {
        inst.is_marker()
            || (self.limit > 0 && may_run_ahead(inst, self.editor.function, self.editor.globals, &self.pointers))
    }

    /// Whether the arithmetic that the arms do for these values is within the limit.
    fn is_small(&self, header: BlockId, merge: BlockId, mut pending: Vec<Value>) -> bool {
        let function = &*self.editor.function;
        let is_inside = |block: BlockId| header < block && block < merge;
        let (mut seen, mut count) = (FxHashSet::default(), 0);
        while let Some(value) = pending.pop().filter(|_| count <= self.limit) {
            let value = self.editor.replacement(value);
            let node = &function.graph[value];
            if !node.op.is_leaf() && function.origin(value).is_none_or(|it| is_inside(it.block)) && seen.insert(value) {
                count += match node.op {
                    op if op.has(Properties::STRUCTURE) => 0,
                    op if op.is_compound() => SMALL_ARMS + 1,
                    _ => node.ty.size(),
                };
                pending.extend(node.args());
            }
        }
        count <= self.limit
    }
}
