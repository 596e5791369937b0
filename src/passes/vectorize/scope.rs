//! The part of a function that one call may change, and where in the skeleton things are.

use crate::ir::{BlockId, Cfg, Definition, Function, InstKind, Memory, Point, Slot, Value};

/// A stretch of a block with no texture fetch in it.
pub(super) type Region = (BlockId, usize);

/// What one call works on.
pub(super) struct Scope<'a> {
    pub slots: &'a [Slot],
    pub cfg: Cfg,
    definitions: Vec<Definition>,
    /// The slots feed a position, so nothing that the rest of the shader can change is looked at.
    alone: bool,
    /// The values that other slots need, operands first; and the same by index.
    pub settled_values: Vec<Value>,
    settled: Vec<bool>,
    /// For each block, the indices of its texture instructions.
    fetches: Vec<Vec<u32>>,
}

impl<'a> Scope<'a> {
    pub fn new(function: &Function, slots: &'a [Slot]) -> Self {
        let writes_position = |slot: &Slot| match *slot {
            Slot::Inst(block, index, _) => function[block].insts[index as usize].writes == Some(Memory::POSITION),
            _ => false,
        };
        let (alone, definitions) = (slots.iter().any(writes_position), function.definitions());
        let (mut settled, mut settled_values) = (vec![false; function.graph.len()], Vec::new());
        if !alone {
            let own: rustc_hash::FxHashSet<Slot> = slots.iter().copied().collect();
            let others = function.live_slots(&definitions).0.into_iter().filter(|slot| !own.contains(slot));
            settled_values = function.graph.reachable(others.map(|slot| function[slot]));
            settled_values.iter().for_each(|&value| settled[usize::from(value)] = true);
        }
        let fetches = function.blocks.iter().map(|block| {
            let fetches = block.insts.iter().zip(0..).filter(|(inst, _)| !alone && inst.kind == InstKind::Texture);
            fetches.map(|(_, index)| index).collect()
        });
        Self { slots, cfg: Cfg::of(function), definitions, alone, settled_values, settled, fetches: fetches.collect() }
    }

    /// What the slots need, operands first.
    pub fn values(&self, function: &Function) -> Vec<Value> {
        function.graph.reachable(function.values(self.slots))
    }

    /// Whether a value is computed whatever this call does.
    pub fn is_settled(&self, value: Value) -> bool {
        self.settled.get(usize::from(value)) == Some(&true)
    }

    /// Where the source had a value.
    pub fn origin(&self, function: &Function, value: Value) -> Option<Point> {
        function.origin(value).filter(|_| !self.alone).map(|origin| Point { block: origin.block, slot: origin.slot })
    }

    /// The first place that a value's own definition or guard allows, whatever its operands.
    pub fn earliest(&self, function: &Function, value: Value) -> Point {
        function.earliest(value, &self.definitions)
    }

    pub fn region(&self, point: Point) -> Region {
        (point.block, self.fetches[point.block.index()].partition_point(|&fetch| fetch < point.slot))
    }
}
