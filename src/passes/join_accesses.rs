//! Bringing loads and stores of neighbouring addresses into one block.
//!
//! ```text
//! before   a = d[i];  if (c) { .. }  b = d[i + 1];        d[i] = a;  if (c) { .. }  d[i + 1] = b;
//! after    a = d[i];  b = d[i + 1];  if (c) { .. }        if (c) { .. }  d[i] = a;  d[i + 1] = b;
//! ```
//!
//! A driver then makes one wider access of them, which it never does across a branch. An access passes only branches
//! that every path comes out of, and that touch nothing that it may overlap.

use super::float_uniforms::repeat;
use super::hoist::closed_constructs;
use super::known_memory::has_unknown_effect;
use crate::analysis::{Location, Pointers};
use crate::ir::{Action, BlockId, Cfg, Editor, Function, Globals, Inst, Merge, Space, Value};

/// How many instructions an access passes, which bounds the time and how long a register is held.
const MAX_DISTANCE: usize = 24;

/// An instruction's block, and its place there.
type Place = (BlockId, usize);

/// Gives whether anything moved.
pub fn join_accesses(function: &mut Function, globals: &mut Globals) -> bool {
    if !function.blocks.iter().any(|block| matches!(block.merge, Some(Merge::Selection(_)))) {
        return false;
    }
    let (cfg, pointers) = (Cfg::of(function), Pointers::of(function));
    let is_closed = closed_constructs(function, &cfg);
    let finder = Finder { function, globals, pointers: &pointers };
    let mut moves: Vec<(Place, BlockId)> = Vec::new();
    for header in function.block_ids().filter(|header| is_closed[header.index()]) {
        if let Some(Merge::Selection(end)) = function[header].merge {
            moves.extend(finder.moves_across(header, end));
        }
    }
    // An access moves once, and so keeps its order with the others that move.
    let mut editor = Editor::new(function, globals);
    let mut sunk = Vec::new();
    for ((from, index), to) in moves {
        let inst = editor.function[from].insts[index].clone();
        if let Some(old) = inst.result {
            let new = repeat(&mut editor, &inst, to);
            editor.replace(old, new);
        } else {
            editor.function[from].insts[index].removable = true;
            sunk.push((to, Inst { anchor: None, ..inst }));
            editor.touch();
        }
    }
    sunk.into_iter().rev().for_each(|(to, store)| editor.function[to].insts.insert(0, store));
    editor.finish()
}

struct Finder<'a> {
    function: &'a Function,
    globals: &'a Globals,
    pointers: &'a Pointers,
}

impl Finder<'_> {
    /// The stores that go down from `header` to `end`, and the loads that go up.
    fn moves_across(&self, header: BlockId, end: BlockId) -> Vec<(Place, BlockId)> {
        let function = self.function;
        let places = |block: BlockId| (0..function[block].insts.len()).map(move |index| (block, index));
        if (end.0 - header.0) as usize > MAX_DISTANCE {
            return Vec::new();
        }
        let above = places(header).skip(function[header].insts.len().saturating_sub(MAX_DISTANCE));
        let below = (header.0 + 1..=end.0).flat_map(|block| places(BlockId(block))).take(MAX_DISTANCE);
        let window: Vec<(Place, &Inst, Option<Location>)> = above
            .chain(below)
            .map(|(block, index)| {
                let inst = &function[block].insts[index];
                let address = inst.address().filter(|_| matches!(inst.action, Action::Load | Action::Store));
                ((block, index), inst, address.and_then(|it| self.pointers.locate(function, self.globals, it)))
            })
            .collect();
        let mut moves = Vec::new();
        for (at, (place, inst, location)) in window.iter().enumerate() {
            let Some(location) = location.as_ref().filter(|it| self.may_move(inst, it)) else { continue };
            let is_store = inst.action == Action::Store;
            let (from, to) = if is_store { (header, end) } else { (end, header) };
            let passed: Vec<_> =
                if is_store { window[at + 1..].iter().collect() } else { window[..at].iter().rev().collect() };
            let is_clear = |(_, other, at): &&(Place, &Inst, Option<Location>)| match at {
                Some(at) => {
                    !(is_store || other.action == Action::Store) || !at.may_overlap(location, function, self.globals)
                }
                None => {
                    !has_unknown_effect(other) && other.action != Action::Store && (!is_store || other.reads.is_none())
                }
            };
            let joins = |((block, _), other, at): &(Place, &Inst, Option<Location>)| {
                *block == to
                    && other.action == inst.action
                    && at.as_ref().is_some_and(|at| at.is_next_to(location, function))
                    && self.shares_operands(inst, other)
            };
            if place.0 == from && passed.into_iter().take_while(is_clear).any(joins) {
                moves.push((*place, to));
            }
        }
        moves
    }

    fn may_move(&self, inst: &Inst, location: &Location) -> bool {
        let is_plain = |value: Value| self.function.leaf(value).is_none_or(|it| !it.decorated && !it.feeds_position);
        matches!(location.space, Space::Storage | Space::Workgroup | Space::Uniform)
            && !inst.feeds_position
            && inst.result.is_none_or(is_plain)
    }

    /// A load can go up only if its address needs nothing that its neighbour's does not.
    fn shares_operands(&self, inst: &Inst, neighbour: &Inst) -> bool {
        inst.action == Action::Store || inst.args[0] == neighbour.args[0]
    }
}
