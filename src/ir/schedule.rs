//! Placing pure values back among the skeleton's instructions.
//!
//! A value goes to a block that its operands and its guard dominate, and that dominates its users. Among those it
//! stays where the source had it, or where [`Function::postpone`] has put it. A new value goes next to its first user.

use super::{BlockId, Cfg, Definition, Function, Merge, Origin, Point, Slot, Terminator, Value};

/// A new value rises to its operands past at most this many constructs, which keeps the walk over them linear.
const MAX_RISE: usize = 64;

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
        let order = function.graph.reachable(function.values(&slots));
        let scheduler = Scheduler { function, cfg, definitions: &definitions, slots: &slots, order: &order };
        let origins = scheduler.origins();
        let mut steps = scheduler.sequence(&scheduler.place(&origins), &origins, &live);
        for (block, steps) in function.blocks.iter().zip(&mut steps) {
            function.order.apply(&function.graph, block, steps);
        }
        Self { steps, live }
    }

    /// Whether anything that has an effect needs this value. A phi whose result is not live is dead.
    pub fn is_live(&self, value: Value) -> bool {
        self.live[usize::from(value)]
    }
}

impl Function {
    /// Has a value computed in `block`, as late as its users there allow. It keeps its source line.
    pub(crate) fn postpone(&mut self, value: Value, block: BlockId) {
        let origin = Origin { block, slot: u32::MAX, ..self.origin(value).unwrap_or_default() };
        self.set_origin(value, origin);
        self.origins[usize::from(value)] = Some(origin);
    }

    /// By index, the first block in which each of `values` can be computed. They come operands first.
    pub(crate) fn earliest_blocks(&self, cfg: &Cfg, definitions: &[Definition], values: &[Value]) -> Vec<BlockId> {
        let mut blocks = vec![BlockId(0); self.graph.len()];
        for &value in values {
            let own = self.earliest(value, definitions).block;
            let bounds = self.graph[value].args().iter().map(|&arg| blocks[usize::from(arg)]).chain([own]);
            blocks[usize::from(value)] = bounds.max_by_key(|&block| cfg.rank(block)).unwrap_or(own);
        }
        blocks
    }
}

impl Cfg {
    /// The headers of the loops around a block, the innermost first.
    pub(crate) fn loops_around(&self, block: BlockId) -> impl Iterator<Item = BlockId> {
        std::iter::successors(self.loop_header(block), |&header| self.loop_header(self.before_loop(header)?))
    }

    /// The last block that comes before a loop on every path, and lies in no loop beside it.
    pub(crate) fn before_loop(&self, header: BlockId) -> Option<BlockId> {
        let mut above = std::iter::successors(self.dominator(header), |&block| self.dominator(block));
        above.find(|&block| self.loop_depth(block) < self.loop_depth(header))
    }
}

/// What the three steps of scheduling share. Each of their tables is by a value's index.
struct Scheduler<'a> {
    function: &'a Function,
    cfg: &'a Cfg,
    definitions: &'a [Definition],
    /// The live operands of the skeleton.
    slots: &'a [Slot],
    /// The values that those need, operands first.
    order: &'a [Value],
}

impl Scheduler<'_> {
    /// Where each value would like to be. A new value that ends the life of two others follows them at once; a long
    /// sum then grows as its terms arrive, and does not hold them all.
    fn origins(&self) -> Vec<Option<Origin>> {
        let (function, graph) = (self.function, &self.function.graph);
        let uses = graph.use_counts(self.order, &function.values(self.slots));
        let mut origins = vec![None; graph.len()];
        // The first place where each value could be, and whether it holds a register, as a constant does not.
        let mut ready = vec![Origin::default(); graph.len()];
        let mut holds_register = vec![false; graph.len()];
        for &value in self.order {
            let index = usize::from(value);
            if let Some(leaf) = function.leaf_index(value) {
                let Point { block, slot } = self.definitions[leaf].point();
                (ready[index], holds_register[index]) = (Origin { block, slot, ..Origin::default() }, true);
            } else if let Some(origin) = function.origin(value).filter(|_| !graph[value].op.is_leaf()) {
                (origins[index], ready[index], holds_register[index]) = (Some(origin), origin, true);
            } else {
                let operands = graph[value].args().iter().map(|&arg| usize::from(arg));
                let freed = operands.clone().filter(|&arg| uses[arg] == 1 && holds_register[arg]).count();
                let lateness = |place: &Origin| (self.cfg.rank(place.block), place.slot, place.tag);
                let after = operands.map(|arg| ready[arg]).max_by_key(lateness);
                origins[index] = after.filter(|_| freed > 1);
                (ready[index], holds_register[index]) = (after.unwrap_or_default(), after.is_some());
            }
        }
        origins
    }

    /// The block of each value.
    fn place(&self, origins: &[Option<Origin>]) -> Vec<BlockId> {
        let (function, cfg) = (self.function, self.cfg);
        let mut places = function.earliest_blocks(cfg, self.definitions, self.order);
        let mut latest: Vec<Option<BlockId>> = vec![None; places.len()];
        let needed_in = |latest: &mut [Option<BlockId>], value: Value, block: BlockId| {
            let known = &mut latest[usize::from(value)];
            *known = Some(known.map_or(block, |other| cfg.common_dominator(other, block)));
        };
        for &slot in self.slots.iter().filter(|&&slot| cfg.rank(function.use_block(slot)).is_some()) {
            needed_in(&mut latest, function[slot], function.use_block(slot));
        }
        for &value in self.order.iter().rev().filter(|&&value| !function.graph[value].op.is_leaf()) {
            let (node, earliest) = (&function.graph[value], places[usize::from(value)]);
            let last = latest[usize::from(value)].unwrap_or(earliest);
            let suits = |&home: &BlockId| {
                let is_own = function.origin(value).is_some();
                (is_own || follows_directly(function, home, last))
                    && cfg.dominates(earliest, home)
                    && cfg.dominates(home, last)
            };
            let block = origins[usize::from(value)].map(|origin| origin.block).filter(suits).unwrap_or(last);
            places[usize::from(value)] = block;
            node.args().iter().for_each(|&arg| needed_in(&mut latest, arg, block));
        }
        places
    }

    /// For each block its values, each with the instruction that it should come before, in order.
    fn queues(&self, places: &[BlockId], origins: &[Option<Origin>]) -> Vec<Vec<(Origin, Value)>> {
        let mut queues = vec![Vec::new(); self.function.blocks.len()];
        let mut first_slots = vec![0; places.len()];
        for &value in self.order {
            let (node, block) = (&self.function.graph[value], places[usize::from(value)]);
            let local = node.args().iter().filter(|&&arg| places[usize::from(arg)] == block);
            let own = self.function.earliest(value, self.definitions).slot;
            let first_slot = local.map(|&arg| first_slots[usize::from(arg)]).fold(own, u32::max);
            first_slots[usize::from(value)] = first_slot;
            if !node.op.is_leaf() {
                let wanted = match origins[usize::from(value)].filter(|origin| origin.block == block) {
                    Some(origin) => Origin { slot: origin.slot.max(first_slot), ..origin },
                    None => Origin { block, slot: u32::MAX, tag: u32::MAX, ..Origin::default() },
                };
                queues[block.index()].push((wanted, value));
            }
        }
        queues.iter_mut().for_each(|queue| queue.sort_by_key(|(wanted, _)| (wanted.slot, wanted.tag)));
        queues
    }

    /// Each block's steps. A value comes when its turn does, or before that if another step needs it.
    fn sequence(&self, places: &[BlockId], origins: &[Option<Origin>], live: &[bool]) -> Vec<Vec<Step>> {
        let (mut done, mut stack) = (vec![false; places.len()], Vec::new());
        let blocks = self.function.numbered_blocks().zip(self.queues(places, origins)).map(|((id, block), queue)| {
            let mut steps = Vec::new();
            let mut compute = |steps: &mut Vec<Step>, root: Value| {
                stack.push((root, false));
                while let Some((value, operands_done)) = stack.pop() {
                    let (node, index) = (&self.function.graph[value], usize::from(value));
                    if operands_done {
                        steps.push(Step::Value(value));
                    } else if !node.op.is_leaf() && places[index] == id && !std::mem::replace(&mut done[index], true) {
                        stack.push((value, true));
                        stack.extend(node.args().iter().rev().map(|&arg| (arg, false)));
                    }
                }
            };
            let mut queue = queue.into_iter().peekable();
            for (inst, index) in block.insts.iter().zip(0..) {
                while let Some((_, value)) = queue.next_if(|(wanted, _)| wanted.slot <= index) {
                    compute(&mut steps, value);
                }
                if inst.is_needed(live) {
                    inst.args.iter().for_each(|&arg| compute(&mut steps, arg));
                    steps.push(Step::Inst(index));
                }
            }
            queue.for_each(|(_, value)| compute(&mut steps, value));
            steps
        });
        blocks.collect()
    }
}

/// Whether `below` runs exactly when `above` does, as far as the structure shows.
fn follows_directly(function: &Function, above: BlockId, below: BlockId) -> bool {
    let next = |&block: &BlockId| match (function[block].merge, &function[block].terminator) {
        (Some(Merge::Selection(next) | Merge::Loop { exit: next, .. }), _) | (None, &Terminator::Jump(next)) => {
            Some(next)
        }
        _ => None,
    };
    std::iter::successors(Some(above), next).take(MAX_RISE).any(|block| block == below)
}
