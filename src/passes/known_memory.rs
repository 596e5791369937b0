//! What memory is known to hold, as a walk over the blocks in order has seen it loaded and stored.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::{Location, Pointers, escaping_variables};
use crate::ir::{
    Action, BlockId, Cfg, Function, Globals, Inst, InstKind, Merge, Space, Structure, Terminator, Value, VariableId,
};

/// How many writes a load looks back past, so that long blocks take linear time.
const MAX_WRITES: usize = 128;

/// A value that memory held.
#[derive(Clone, Copy)]
struct Held {
    value: Value,
    block: BlockId,
    /// How many writes had been seen by then.
    since: usize,
}

pub struct KnownMemory<'a> {
    cfg: &'a Cfg,
    structure: Structure,
    escaping: FxHashSet<VariableId>,
    held: FxHashMap<Vec<Value>, Held>,
    /// Each write so far, and its block. One without a location may write anything that is not the function's own.
    writes: Vec<(BlockId, Option<Location>)>,
    /// By header, a bit for each space that its construct writes.
    written_inside: Vec<u16>,
}

fn bit(space: Space) -> u16 {
    1 << space as u16
}

/// Whether an instruction other than a store may change memory, or wait for another invocation that does.
pub fn has_unknown_effect(inst: &Inst) -> bool {
    !inst.removable && inst.action != Action::Store && inst.kind != InstKind::Free
}

impl<'a> KnownMemory<'a> {
    pub fn new(function: &Function, globals: &Globals, cfg: &'a Cfg, pointers: &Pointers) -> Self {
        let structure = Structure::of(function);
        let mut written_inside = vec![0; function.blocks.len()];
        for &block in structure.order.iter().rev() {
            let own = function[block].insts.iter().filter(|inst| !inst.removable).map(|inst| match inst.address() {
                Some(address) => pointers.locate(function, globals, address).map_or(u16::MAX, |it| bit(it.space)),
                None => u16::from(has_unknown_effect(inst)).wrapping_neg(),
            });
            let all = own.fold(written_inside[block.index()], |all, bits| all | bits);
            structure.header(block).into_iter().for_each(|header| written_inside[header.index()] |= all);
        }
        let escaping = escaping_variables(function, pointers);
        Self { cfg, structure, escaping, held: FxHashMap::default(), writes: Vec::new(), written_inside }
    }

    /// Takes note that `location` holds `value` from here on.
    pub fn remember(&mut self, location: &Location, value: Value, block: BlockId) {
        self.held.insert(location.path.to_vec(), Held { value, block, since: self.writes.len() });
    }

    /// Takes note of a write.
    pub fn write(&mut self, location: Option<Location>, block: BlockId) {
        self.writes.push((block, location));
    }

    /// The value that a load in `block` would give.
    pub fn recall(&self, location: &Location, block: BlockId, function: &Function, globals: &Globals) -> Option<Value> {
        let held = self.held.get(&location.path[..]).filter(|held| self.cfg.dominates(held.block, block))?;
        let is_own =
            location.space == Space::Function && location.variable.is_some_and(|it| !self.escaping.contains(&it));
        let clobbers = |(at, written): &(BlockId, Option<Location>)| {
            written.as_ref().map_or(!is_own, |written| written.may_overlap(location, function, globals))
                && !self.are_in_other_arms(*at, block, function)
        };
        // A loop that has been entered since may come around with writes that stand further on.
        let mut entered = self.structure.headers(block).chain([block]).filter(|&header| header > held.block);
        let comes_around = entered
            .any(|it| function[it].latch().is_some() && self.written_inside[it.index()] & bit(location.space) != 0);
        let since = &self.writes[held.since..];
        (!comes_around && since.len() <= MAX_WRITES && !since.iter().any(clobbers)).then_some(held.value)
    }

    /// Whether two blocks are in the two arms of one branch, so that one trip never runs both.
    fn are_in_other_arms(&self, a: BlockId, b: BlockId, function: &Function) -> bool {
        let header = self.cfg.common_dominator(a, b);
        let Terminator::Branch { targets, .. } = function[header].terminator else { return false };
        if !matches!(function[header].merge, Some(Merge::Selection(end)) if b < end) {
            return false;
        }
        let holds =
            |arm: BlockId, block: BlockId| self.cfg.predecessors(arm).len() == 1 && self.cfg.dominates(arm, block);
        (holds(targets[0], a) && holds(targets[1], b)) || (holds(targets[0], b) && holds(targets[1], a))
    }
}
