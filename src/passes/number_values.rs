//! Making one value of the instructions that repeat, and forwarding stores to loads.
//!
//! ```text
//! before   a = load u;  store v[i], x;  if (c) { b = load u;  y = load v[i];  use a * b + y }
//! after    a = load u;  store v[i], x;  if (c) { use a * a + x }
//! ```
//!
//! Which parts of a position become one value depends on the position's code alone. An unrelated load before a branch
//! does not unite the loads of its two arms, and a load from memory that the shader could write is never shared.

use std::hash::Hash;

use rustc_hash::{FxHashMap, FxHashSet};

use super::describe::leaves_buffers_alone;
use super::forward_aggregates::forward_phi;
use super::known_memory::{KnownMemory, has_unknown_effect};
use crate::analysis::Pointers;
use crate::ir::{
    Action, BlockId, Cfg, Editor, Function, Globals, Inst, InstKind, Node, Qualifiers, Space, TypeId, Value,
};

/// Gives whether anything changed. Needs [`describe`](super::describe())'s notes.
pub fn number_values(function: &mut Function, globals: &mut Globals) -> bool {
    let (cfg, pointers) = (Cfg::of(function), Pointers::of(function));
    let buffers_rest = leaves_buffers_alone(function, globals, &pointers);
    let memory = KnownMemory::new(function, globals, &cfg, &pointers);
    let position = position_values(function);
    let mut numbering = Numbering {
        editor: Editor::new(function, globals),
        cfg: &cfg,
        pointers,
        memory,
        buffers_rest,
        position,
        insts: Twins::default(),
        guarded: Twins::default(),
    };
    numbering.editor.function.block_ids().for_each(|block| numbering.number_block(block));
    numbering.editor.finish()
}

/// The values behind the operands that are marked as feeding a position.
pub(super) fn position_values(function: &Function) -> FxHashSet<Value> {
    let is_marked = |value: Value| function.leaf(value).is_some_and(|leaf| leaf.feeds_position);
    let roots = function.blocks.iter().flat_map(|block| {
        let merged = block.phis.iter().filter(|phi| is_marked(phi.result)).flat_map(|phi| &phi.incoming);
        let used = block.insts.iter().filter(|inst| inst.feeds_position).flat_map(|inst| &inst.args);
        merged.map(|edge| &edge.1).chain(used).chain(block.terminator.args().iter().filter(|_| block.feeds_position))
    });
    function.graph.reachable(roots.copied()).into_iter().collect()
}

/// The last value that was made of each spelling.
struct Twins<K>(FxHashMap<K, Twin>);

impl<K> Default for Twins<K> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

struct Twin {
    value: Value,
    block: BlockId,
    /// The block of the first part of a position that is this value.
    position: Option<BlockId>,
}

impl<K: Hash + Eq> Twins<K> {
    /// An earlier value that can stand for `new`, or else `new`. `fits` judges the earlier one's block.
    fn share(&mut self, key: K, new: Twin, cfg: &Cfg, fits: impl Fn(BlockId) -> bool) -> Value {
        let twin = self.0.entry(key).or_insert(Twin { ..new });
        let is_taken = new.position.is_some() && twin.position.is_some_and(|first| !cfg.dominates(first, new.block));
        if is_taken || !cfg.dominates(twin.block, new.block) || !fits(twin.block) {
            *twin = Twin { ..new };
        }
        twin.position = twin.position.or(new.position);
        twin.value
    }
}

/// All that the result of an instruction depends on, if it reads nothing that changes.
#[derive(PartialEq, Eq, Hash)]
struct Spelling {
    action: Action,
    tag: u32,
    result: (Option<TypeId>, bool),
    args: Vec<Value>,
}

struct Numbering<'a> {
    editor: Editor<'a>,
    cfg: &'a Cfg,
    pointers: Pointers,
    memory: KnownMemory<'a>,
    buffers_rest: bool,
    position: FxHashSet<Value>,
    insts: Twins<Spelling>,
    /// The divisions and conversions, by their nodes without a guard.
    guarded: Twins<Node>,
}

impl Numbering<'_> {
    fn number_block(&mut self, block: BlockId) {
        let phis = std::mem::take(&mut self.editor.function[block].phis);
        phis.iter().for_each(|phi| forward_phi(&mut self.editor, phi));
        self.editor.function[block].phis = phis;
        let mut insts = std::mem::take(&mut self.editor.function[block].insts);
        for inst in &mut insts {
            inst.args.iter_mut().for_each(|arg| *arg = self.resolve(*arg));
            self.number(inst, block);
        }
        self.editor.function[block].insts = insts;
        for index in 0..self.editor.function[block].terminator.args().len() {
            let resolved = self.resolve(self.editor.function[block].terminator.args()[index]);
            self.editor.function[block].terminator.args_mut()[index] = resolved;
        }
        let mut targets = self.editor.function[block].terminator.successors();
        targets.dedup();
        for target in targets {
            let mut phis = std::mem::take(&mut self.editor.function[target].phis);
            let edges = phis.iter_mut().filter_map(|phi| phi.incoming.iter_mut().find(|edge| edge.0 == block));
            edges.for_each(|edge| edge.1 = self.resolve(edge.1));
            self.editor.function[target].phis = phis;
        }
    }

    /// An operand, in which each guarded operation is an earlier twin that dominates it, if there is one.
    fn resolve(&mut self, operand: Value) -> Value {
        let resolved = self.editor.resolve_with(operand, |function, old, new| {
            let mut node = function.graph[new];
            let Some(block) = node.guard() else { return new };
            node.imm = 0;
            let position = self.position.contains(&old).then_some(block);
            self.guarded.share(node, Twin { value: new, block, position }, self.cfg, |_| true)
        });
        if resolved != operand {
            self.editor.touch();
        }
        resolved
    }

    fn number(&mut self, inst: &Inst, block: BlockId) {
        let (function, globals) = (&*self.editor.function, &*self.editor.globals);
        let location = inst.address().and_then(|address| self.pointers.locate(function, globals, address));
        let leaf = inst.result.and_then(|result| Some((result, function.leaf(result).filter(|leaf| !leaf.decorated)?)));
        let is_constant = match (inst.action, &location) {
            (Action::Load, Some(location))
                if location.space == Space::Storage && leaf.is_some_and(|it| it.1.feeds_position) =>
            {
                location.access(function, globals).qualifiers.contains(Qualifiers::READ_ONLY)
            }
            (Action::Load, Some(it)) => it.space.is_read_only() || (it.space == Space::Storage && self.buffers_rest),
            _ => inst.removable && inst.reads.is_none(),
        };
        let same = match (inst.action, location, leaf) {
            (_, _, Some((value, leaf))) if is_constant => {
                let (action, tag, result) = (inst.action, inst.tag, (leaf.data, leaf.relaxed));
                // Invocations leave a loop at different times, and a derivative needs them all.
                let needs_neighbours = matches!(inst.kind, InstKind::Texture | InstKind::Derivative);
                let cfg = self.cfg;
                let fits = |home| {
                    !needs_neighbours || cfg.loop_depth(home) == 0 || cfg.loop_header(home) == cfg.loop_header(block)
                };
                let new = Twin { value, block, position: leaf.feeds_position.then_some(block) };
                Some(self.insts.share(Spelling { action, tag, result, args: inst.args.clone() }, new, cfg, fits))
            }
            (Action::Load, Some(location), Some((value, leaf))) => {
                let known = self.memory.recall(&location, block, function, globals).filter(|_| !leaf.feeds_position);
                known.or_else(|| {
                    self.memory.remember(&location, value, block);
                    None
                })
            }
            (Action::Store | Action::Declare, location, _) => {
                self.memory.write(location.clone(), block);
                if let Some(location) = location.filter(|_| inst.action == Action::Store) {
                    self.memory.remember(&location, inst.args[0], block);
                }
                None
            }
            _ => {
                if has_unknown_effect(inst) {
                    self.memory.write(None, block);
                }
                None
            }
        };
        if let Some((result, same)) = inst.result.zip(same).filter(|(result, same)| result != same) {
            if self.editor.function.leaf(result).is_some_and(|leaf| leaf.feeds_position) {
                self.adopt(same);
            }
            self.editor.replace(result, same);
        }
    }

    /// Marks a value that has taken the place of a part of a position.
    fn adopt(&mut self, value: Value) {
        self.editor.function.leaf_mut(value).into_iter().for_each(|leaf| leaf.feeds_position = true);
    }
}
