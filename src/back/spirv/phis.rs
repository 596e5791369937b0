//! Writing phis. Those after a switch become variables again.
//!
//! ```text
//! before   switch (s) { case 1: y = f(); }  z = phi(x, y)
//! after    v = x;  switch (s) { case 1: v = f(); }  z = v
//! ```
//!
//! Mesa turns a switch into a row of separate `if`s, and a phi into a variable that each case sets. It cannot
//! see that one case always runs, so every case would copy every value, and a loop around the switch would
//! carry the old ones along. On Ice Lake that made some compute shaders 60% longer.

use ::spirv::{Op as Spv, StorageClass};
use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use super::function::Writer;
use crate::front::spirv::code::{Id, Words, encode};
use crate::ir::{BlockId, Function, Op, Phi, Scalar, Schedule, Swizzle, Terminator, Type, Value};

/// How a value gets to its phi.
#[derive(Clone, Copy)]
enum Route {
    /// As the operand of this number, counted through the whole function.
    Operand(usize),
    /// Through this variable, which already holds that value, if any.
    Variable(Id, Option<Value>),
}

/// The phis of a function. An operand is written at the end of its predecessor, and filled in at last.
#[derive(Default)]
pub struct Phis {
    /// By block, what it hands on, and the phi's type.
    outgoing: Vec<Vec<(Route, Value, Id)>>,
    /// The variable that stands for a phi, by its result.
    pub variables: IndexMap<Value, Id>,
    /// By block, those that are never run and lead to it all the same.
    dead_edges: FxHashMap<BlockId, Vec<BlockId>>,
    operands: Vec<Id>,
    /// Where each operand goes in the function's words.
    offsets: Vec<usize>,
}

/// The live phis of a block.
pub fn live_phis<'a>(function: &'a Function, schedule: &'a Schedule, block: BlockId) -> impl Iterator<Item = &'a Phi> {
    function[block].phis.iter().filter(|phi| schedule.is_live(phi.result))
}

impl Writer<'_> {
    pub(super) fn route_phis(&mut self) {
        let function = self.function;
        let switches =
            function.numbered_blocks().filter(|(_, block)| matches!(block.terminator, Terminator::Switch { .. }));
        let switch_before: FxHashMap<_, _> =
            switches.filter_map(|(id, block)| Some((block.merge_block()?, id))).collect();
        self.phis.outgoing = vec![Vec::new(); function.blocks.len()];
        for block in function.block_ids() {
            if let Some(target) = self.dead_end_target(block) {
                self.phis.dead_edges.entry(target).or_default().push(block);
            }
            for phi in live_phis(function, self.schedule, block) {
                let (ty, data) = (self.type_of(phi.result), function.leaf(phi.result).and_then(|leaf| leaf.data));
                let switch =
                    switch_before.get(&block).filter(|_| data.is_none_or(|ty| self.globals.types.is_storable(ty)));
                if let Some((&header, usual)) =
                    switch.and_then(|header| Some((header, self.usual_value(phi, *header)?)))
                {
                    let pointer = self.symbols.pointer(StorageClass::Function, ty);
                    let variable = self.symbols.fresh(pointer);
                    for &(from, value) in phi.incoming.iter().filter(|edge| edge.1 != usual).chain([&(header, usual)]) {
                        let route = Route::Variable(variable, (value != usual).then_some(usual));
                        self.phis.outgoing[from.index()].push((route, value, ty));
                    }
                    self.phis.variables.insert(phi.result, variable);
                    continue;
                }
                for &(from, value) in &phi.incoming {
                    self.phis.outgoing[from.index()].push((Route::Operand(self.phis.operands.len()), value, ty));
                    self.phis.operands.push(0);
                }
            }
        }
    }

    /// The value to store before the switch, so that only the cases that bring another need store theirs.
    fn usual_value(&self, phi: &Phi, header: BlockId) -> Option<Value> {
        let is_ready = |&value: &Value| self.cfg.dominates(self.plan.blocks[usize::from(value)], header);
        // A block that may go elsewhere must not store, or its value could reach the phi by another way.
        let branches = |from: BlockId| !matches!(self.function[from].terminator, Terminator::Jump(_));
        let mut forced = phi.incoming.iter().filter(|edge| branches(edge.0)).map(|edge| edge.1);
        if let Some(value) = forced.next() {
            return Some(value).filter(|value| is_ready(value) && forced.all(|other| other == *value));
        }
        let mut counts: FxHashMap<Value, usize> = FxHashMap::default();
        phi.incoming.iter().for_each(|edge| *counts.entry(edge.1).or_default() += 1);
        phi.incoming.iter().map(|edge| edge.1).filter(is_ready).max_by_key(|value| counts[value])
    }

    pub(super) fn write_phis(&mut self) {
        let mut loads = Vec::new();
        for phi in live_phis(self.function, self.schedule, self.block) {
            let (ty, result) = self.define(phi.result);
            if let Some(&variable) = self.phis.variables.get(&phi.result) {
                encode(&mut loads, Spv::Load, ty, result, &[variable]);
                continue;
            }
            let mut operands: Words = phi.incoming.iter().flat_map(|edge| [0, self.label(edge.0)]).collect();
            for from in self.phis.dead_edges.get(&self.block).cloned().unwrap_or_default() {
                operands.extend([self.symbols.undef(ty), self.label(from)]);
            }
            self.phis.offsets.extend((0..phi.incoming.len()).map(|edge| self.words.len() + 3 + 2 * edge));
            encode(&mut self.words, Spv::Phi, ty, result, &operands);
        }
        self.words.append(&mut loads);
    }

    pub(super) fn write_outgoing(&mut self) {
        for (route, value, ty) in std::mem::take(&mut self.phis.outgoing[self.block.index()]) {
            let id = self.whole(value, self.symbols.is_signed(ty));
            match route {
                Route::Operand(index) => self.phis.operands[index] = id,
                Route::Variable(variable, held) => match held.and_then(|held| self.changed_lanes(held, value)) {
                    Some(lanes) => lanes.into_iter().for_each(|lane| self.store_lane(variable, id, lane)),
                    None => encode(&mut self.words, Spv::Store, 0, 0, &[variable, id]),
                },
            }
        }
    }

    /// The lanes in which two vectors differ, unless that is all of them.
    fn changed_lanes(&self, old: Value, new: Value) -> Option<Swizzle> {
        let graph = &self.function.graph;
        let source = |vector: Value, lane: u8| {
            let node = &graph[vector];
            let (holder, lane) = if node.op == Op::Vec { (node.args()[usize::from(lane)], 0) } else { (vector, lane) };
            graph[holder].swizzle().map_or((holder, lane), |lanes| (graph[holder].args()[0], lanes[usize::from(lane)]))
        };
        let ty = graph[new].ty;
        let changed: Swizzle = (0..ty.lanes).filter(|&lane| source(old, lane) != source(new, lane)).collect();
        (ty.lanes > 1 && changed.len() < ty.lanes.into()).then_some(changed)
    }

    fn store_lane(&mut self, variable: Id, vector: Id, lane: u8) {
        let (ty, signed) = (self.symbols.numeric(vector).scalar(), self.symbols.is_signed(self.symbols[vector].ty));
        let scalar = self.emit(Spv::CompositeExtract, ty, signed, &[vector, lane.into()]);
        let index = self.symbols.constant(Scalar::new(Type::I32, lane.into()), false);
        let lane_type = self.symbols[scalar].ty;
        let pointer_type = self.symbols.pointer(StorageClass::Function, lane_type);
        let pointer = self.symbols.fresh(pointer_type);
        encode(&mut self.words, Spv::AccessChain, pointer_type, pointer, &[variable, index]);
        encode(&mut self.words, Spv::Store, 0, 0, &[pointer, scalar]);
    }

    pub(super) fn fill_in_phis(&mut self) {
        self.phis.offsets.iter().zip(&self.phis.operands).for_each(|(&offset, &id)| self.words[offset] = id);
    }
}
