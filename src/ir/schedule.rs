//! Placing pure values back among the skeleton's instructions.
//!
//! A value goes to a block that its operands and its guard dominate, and that dominates its users. Among
//! those it stays where the source had it, which keeps register pressure as the author left it; a new value
//! goes next to its first user. Either leaves each loop that it does not depend on, while there are registers for that.

use super::{BlockId, Cfg, Definition, Function, Merge, Origin, Properties, Slot, Terminator, Value};

/// Each value that leaves a loop holds a register all through it. More lanes than this cause spills.
const CARRIED_LANES: usize = 12;

/// One step of a scheduled block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// Compute this value. Constants, inputs and undefs are never steps.
    Value(Value),
    /// Run the block's instruction of this index.
    Inst(u32),
}

/// An order for everything that is live.
#[derive(Clone, Debug)]
pub struct Schedule {
    /// For each block, the steps between its phis and its terminator. Dead instructions are left out.
    pub steps: Vec<Vec<Step>>,
    live: Vec<bool>,
}

impl Schedule {
    /// Schedules a function.
    pub fn new(function: &Function, cfg: &Cfg) -> Self {
        let definitions = function.definitions();
        let (slots, live) = function.live_slots(&definitions);
        let order = function.graph.reachable(slots.iter().map(|&slot| function[slot]));
        let origins = origins(function, cfg, &definitions, &slots, &order);
        let places = place(function, cfg, &definitions, &slots, &order, &origins);
        let steps = sequence(function, &definitions, &order, &places, &origins, &live);
        Self { steps, live }
    }

    /// Whether anything that has an effect needs this value. A phi whose result is not live is dead.
    pub fn is_live(&self, value: Value) -> bool {
        self.live[usize::from(value)]
    }
}

impl Function {
    /// The operands that an effect or a branch needs, in [`Function::slots`] order; and, by index, the
    /// values that they need.
    pub fn live_slots(&self, definitions: &[Definition]) -> (Vec<Slot>, Vec<bool>) {
        let mut live = vec![false; self.graph.len()];
        let mut pending: Vec<Value> = Vec::new();
        for block in &self.blocks {
            pending.extend(block.insts.iter().filter(|inst| !inst.removable).flat_map(|inst| &inst.args));
            pending.extend(block.terminator.args());
        }
        while let Some(value) = pending.pop() {
            if std::mem::replace(&mut live[usize::from(value)], true) {
                continue;
            }
            match self.leaf_index(value).map(|leaf| definitions[leaf]) {
                Some(Definition::Inst(block, index)) => pending.extend(&self[block].insts[index as usize].args),
                Some(Definition::Phi(block, index)) => {
                    pending.extend(self[block].phis[index as usize].incoming.iter().map(|edge| edge.1));
                }
                _ => pending.extend(self.graph[value].args()),
            }
        }
        let mut slots = self.slots();
        slots.retain(|&slot| match slot {
            Slot::Phi(block, index, _) => live[usize::from(self[block].phis[index as usize].result)],
            Slot::Inst(block, index, _) => self[block].insts[index as usize].is_needed(&live),
            Slot::Terminator(..) => true,
        });
        (slots, live)
    }
}

impl super::Inst {
    fn is_needed(&self, live: &[bool]) -> bool {
        !self.removable || self.result.is_some_and(|result| live[usize::from(result)])
    }
}

/// Where each value would like to be, by index. A new value that ends the life of two others follows them at once;
/// a long sum then grows as its terms arrive, and does not hold them all.
fn origins(
    function: &Function,
    cfg: &Cfg,
    definitions: &[Definition],
    slots: &[Slot],
    order: &[Value],
) -> Vec<Option<Origin>> {
    let graph = &function.graph;
    let mut uses = vec![0u32; graph.len()];
    let operands = order.iter().flat_map(|&value| graph[value].args().iter().copied());
    operands.chain(slots.iter().map(|&slot| function[slot])).for_each(|value| uses[usize::from(value)] += 1);
    let mut origins = vec![None; graph.len()];
    // For each value, the first place where it could be, and whether computing it there frees a register.
    let mut ready = vec![(Origin { block: BlockId(0), slot: 0, tag: 0 }, false); graph.len()];
    for &value in order {
        let (index, operands) = (usize::from(value), graph[value].args().iter().map(|&arg| usize::from(arg)));
        let freed = operands.clone().filter(|&arg| uses[arg] == 1 && ready[arg].1).count();
        let after = operands.map(|arg| ready[arg].0).max_by_key(|place| (cfg.rank(place.block), place.slot, place.tag));
        ready[index] = match (function.leaf_index(value).map(|leaf| definitions[leaf]), function.origin(value)) {
            (Some(Definition::Inst(block, at)), _) => (Origin { block, slot: at + 1, tag: 0 }, true),
            (Some(definition), _) => (Origin { block: definition.block(), slot: 0, tag: 0 }, true),
            (None, Some(origin)) if !graph[value].op.is_leaf() => (*origins[index].insert(origin), true),
            (None, _) => {
                origins[index] = after.filter(|_| freed > 1);
                (after.unwrap_or(ready[index].0), after.is_some())
            }
        };
    }
    origins
}

/// Whether `below` runs exactly when `above` does, as far as the structure shows.
fn follows_directly(function: &Function, above: BlockId, below: BlockId) -> bool {
    const FARTHEST: usize = 64;
    let next = |&block: &BlockId| match (function[block].merge, &function[block].terminator) {
        (Some(Merge::Selection(next) | Merge::Loop { exit: next, .. }), _) | (None, &Terminator::Jump(next)) => {
            Some(next)
        }
        _ => None,
    };
    std::iter::successors(Some(above), next).take(FARTHEST).any(|block| block == below)
}

/// The block of each value in `order`, by index.
fn place(
    function: &Function,
    cfg: &Cfg,
    definitions: &[Definition],
    slots: &[Slot],
    order: &[Value],
    origins: &[Option<Origin>],
) -> Vec<BlockId> {
    let mut places = vec![BlockId(0); function.graph.len()];
    for &value in order {
        let node = &function.graph[value];
        let defined = function.leaf_index(value).map(|leaf| definitions[leaf].block());
        let bounds = node.args().iter().map(|&arg| places[usize::from(arg)]).chain(defined).chain(node.guard());
        places[usize::from(value)] = bounds.max_by_key(|&block| cfg.rank(block)).unwrap_or_default();
    }
    let mut carried = vec![0; function.blocks.len()];
    let mut latest: Vec<Option<BlockId>> = vec![None; places.len()];
    let needed_in = |latest: &mut [Option<BlockId>], value: Value, block: BlockId| {
        let known = &mut latest[usize::from(value)];
        *known = Some(known.map_or(block, |other| cfg.common_dominator(other, block)));
    };
    for &slot in slots.iter().filter(|&&slot| cfg.rank(function.use_block(slot)).is_some()) {
        needed_in(&mut latest, function[slot], function.use_block(slot));
    }
    for &value in order.iter().rev().filter(|&&value| !function.graph[value].op.is_leaf()) {
        let earliest = places[usize::from(value)];
        let last = latest[usize::from(value)].unwrap_or(earliest);
        let is_new = function.origin(value).is_none();
        let home = origins[usize::from(value)]
            .map(|origin| origin.block)
            .filter(|&home| !is_new || follows_directly(function, home, last));
        let mut block = home.filter(|&home| cfg.dominates(earliest, home) && cfg.dominates(home, last)).unwrap_or(last);
        let node = &function.graph[value];
        while let Some(header) = cfg.loop_header(block).filter(|_| !node.op.has(Properties::STRUCTURE))
            && let Some(outside) = cfg.dominator(header).filter(|&outside| cfg.dominates(earliest, outside))
            && carried[header.index()] + node.ty.size() <= CARRIED_LANES
        {
            carried[header.index()] += node.ty.size();
            block = outside;
        }
        places[usize::from(value)] = block;
        node.args().iter().for_each(|&arg| needed_in(&mut latest, arg, block));
    }
    places
}

fn sequence(
    function: &Function,
    definitions: &[Definition],
    order: &[Value],
    places: &[BlockId],
    origins: &[Option<Origin>],
    live: &[bool],
) -> Vec<Vec<Step>> {
    // For each block, its values by the instruction that they should come before.
    let mut wanted: Vec<Vec<(u32, u32, Value)>> = vec![Vec::new(); function.blocks.len()];
    let mut ready = vec![0; places.len()];
    for &value in order {
        let (node, block) = (&function.graph[value], places[usize::from(value)]);
        let local = node.args().iter().filter(|&&arg| places[usize::from(arg)] == block);
        let first_slot = match function.leaf_index(value).map(|leaf| definitions[leaf]) {
            Some(Definition::Inst(_, index)) => index + 1,
            _ => local.map(|&arg| ready[usize::from(arg)]).max().unwrap_or(0),
        };
        let origin = origins[usize::from(value)].filter(|origin| origin.block == block);
        ready[usize::from(value)] = first_slot;
        if !node.op.is_leaf() {
            let (slot, tag) = origin.map_or((u32::MAX, u32::MAX), |origin| (origin.slot.max(first_slot), origin.tag));
            wanted[block.index()].push((slot, tag, value));
        }
    }
    let mut done = vec![false; places.len()];
    let blocks = function.numbered_blocks().zip(wanted).map(|((id, block), mut values)| {
        let mut steps = Vec::new();
        let mut compute = |steps: &mut Vec<Step>, root: Value| {
            let mut stack = vec![(root, false)];
            while let Some((value, operands_done)) = stack.pop() {
                let (node, index) = (&function.graph[value], usize::from(value));
                if operands_done {
                    steps.push(Step::Value(value));
                } else if !node.op.is_leaf() && places[index] == id && !std::mem::replace(&mut done[index], true) {
                    stack.push((value, true));
                    stack.extend(node.args().iter().rev().map(|&arg| (arg, false)));
                }
            }
        };
        values.sort_by_key(|&(slot, tag, _)| (slot, tag));
        let mut values = values.into_iter().peekable();
        for (inst, index) in block.insts.iter().zip(0..) {
            while let Some((_, _, value)) = values.next_if(|wanted| wanted.0 <= index) {
                compute(&mut steps, value);
            }
            if inst.is_needed(live) {
                inst.args.iter().for_each(|&arg| compute(&mut steps, arg));
                steps.push(Step::Inst(index));
            }
        }
        values.for_each(|(_, _, value)| compute(&mut steps, value));
        steps
    });
    blocks.collect()
}
