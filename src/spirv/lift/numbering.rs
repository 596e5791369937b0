//! Numbering the instructions that repeat as one value.
//!
//! ```text
//! before   a = load u;  if (c) { b = load u;  use a * b }
//! after    a = load u;  if (c) { use a * a }
//! ```
//!
//! In a module with a position, what is shared must not depend on unrelated code. A load before a branch would unite
//! the loads of its two arms, and a store between two loads would part them. So there a value is shared only within
//! one arm, and never if it was read from writable memory.

use rustc_hash::FxHashMap;

use crate::ir::{BlockId, Cfg, InstKind, Node, Value};
use crate::prepare::{Body, Words};

/// How long a repeat of an instruction gives the same value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lifetime {
    Function,
    Block,
    /// Until the next effect, or the end of the block.
    Epoch,
}

/// What tells an instruction from all that may give another value.
#[derive(PartialEq, Eq, Hash)]
pub struct Key {
    spelling: Words,
    arm: BlockId,
    time: u32,
}

/// The values of one function that can be shared so far.
pub struct Numbering {
    cfg: Cfg,
    /// By block, the first block of its arm; only in a module with a position.
    arms: Option<Vec<BlockId>>,
    /// The last of each instruction, and its block.
    values: FxHashMap<Key, (BlockId, Value)>,
    /// The block of the last of each guarded operation, by its form without the guard and its arm.
    guards: FxHashMap<(Node, BlockId), BlockId>,
    block: BlockId,
    epoch: u32,
}

impl Numbering {
    pub fn new(body: &Body, has_position: bool) -> Self {
        Self {
            cfg: body.cfg(),
            arms: has_position.then(|| arms(body)),
            values: FxHashMap::default(),
            guards: FxHashMap::default(),
            block: BlockId(0),
            epoch: 0,
        }
    }

    pub fn enter(&mut self, block: BlockId) {
        self.block = block;
        self.end_epoch();
    }

    /// Takes note of an effect.
    pub fn end_epoch(&mut self) {
        self.epoch += 1;
    }

    fn arm(&self) -> BlockId {
        self.arms.as_ref().map_or(BlockId(0), |arms| arms[self.block.index()])
    }

    /// `None` if the instruction is never shared.
    pub fn key(&self, spelling: Words, lifetime: Lifetime) -> Option<Key> {
        let time = match lifetime {
            Lifetime::Function => 0,
            Lifetime::Block => self.block.0,
            Lifetime::Epoch if self.arms.is_some() => return None,
            Lifetime::Epoch => self.epoch,
        };
        Some(Key { spelling, arm: self.arm(), time })
    }

    /// An earlier result that can stand for an instruction of the current block.
    pub fn find(&self, key: &Key, kind: InstKind) -> Option<Value> {
        let (&(home, value), cfg) = (self.values.get(key)?, &self.cfg);
        // Invocations leave a loop at different times, and a derivative needs them all.
        let needs_neighbours = matches!(kind, InstKind::Texture | InstKind::Derivative);
        let changes_loop = cfg.loop_depth(home) > 0 && cfg.loop_header(home) != cfg.loop_header(self.block);
        (cfg.dominates(home, self.block) && !(needs_neighbours && changes_loop)).then_some(value)
    }

    pub fn insert(&mut self, key: Key, value: Value) {
        self.values.insert(key, (self.block, value));
    }

    /// The block that guards an operation: that of an earlier twin which dominates it, or else its own.
    pub fn guard(&mut self, node: Node) -> BlockId {
        let guard = self.guards.entry((node, self.arm())).or_insert(self.block);
        if !self.cfg.dominates(*guard, self.block) {
            *guard = self.block;
        }
        *guard
    }
}

/// For each block of a tidy body, where its arm begins. An arm goes on after each construct inside it.
fn arms(body: &Body) -> Vec<BlockId> {
    let structure = body.structure();
    let mut arms: Vec<BlockId> = body.block_ids().collect();
    for block in body.block_ids() {
        let continues = |&above: &BlockId| body[above].merge_block().is_none_or(|merge| merge == block);
        if let Some(above) = structure.dominator(block).filter(continues) {
            arms[block.index()] = arms[above.index()];
        }
    }
    arms
}
