//! Making a function whole after an edit: this is the one place where dead code goes.
//!
//! ```text
//! before   b0: x = load a;  y = load b;  jump b2      b1: store c, y      b2: store d, x + (1 + 2)
//! after    b0: x = load a;  jump b1                                       b1: store d, x + 3
//! ```
//!
//! The graph is built anew from what effects and branches need. A merge block or a latch that cannot be reached
//! stays, empty, and no phi has an operand for it.

use smallvec::SmallVec;

use super::edit::get;
use super::{
    Block, BlockId, Builder, Definition, Freedoms, Function, Graph, Leaf, Node, Op, Origin, Point, Scalar, Structure,
    Value, Watch, reverse_postorder,
};

pub(super) fn compact(function: &mut Function, replacements: &[Option<Value>]) {
    function.successors.clear();
    let order = drop_unreachable(function);
    let anchors = Anchors::find(function, &order);
    let definitions = function.definitions();
    let old = Old {
        graph: std::mem::take(&mut function.graph),
        leaves: std::mem::take(&mut function.leaves),
        origins: std::mem::take(&mut function.origins),
    };
    let mut copier = Copier {
        copies: vec![None; old.graph.len()],
        old,
        replacements,
        anchors: &anchors,
        function,
        reached: Vec::new(),
        pending: Vec::new(),
        placed: Vec::new(),
    };
    copier.copy_inputs(&definitions);
    let needed = copier.copy_needed(&order, &definitions);
    let mut watches = copier.copy_watches();
    let placed = copier.placed;
    let slots = sweep(function, &order, &needed);
    place(function, &anchors, &slots, placed);
    watches.retain_mut(|watch| {
        let anchor = anchors.index(watch.point.block, watch.point.slot).map(|anchor| anchor as usize);
        anchor.map(|at| watch.point = Point { block: anchors.points[at].block, slot: slots[at] }).is_some()
    });
    function.watches = watches;
}

/// Empties the blocks that never run, and gives those that stay, in order.
fn drop_unreachable(function: &mut Function) -> Vec<BlockId> {
    let mut runs = vec![false; function.blocks.len()];
    for block in reverse_postorder(runs.len(), |block| function[block].terminator.successors()) {
        runs[block.index()] = true;
    }
    for (block, &is_run) in function.blocks.iter_mut().zip(&runs) {
        if !is_run {
            *block = Block::unreachable();
        }
        block.phis.iter_mut().for_each(|phi| phi.incoming.retain(|edge| runs[edge.0.index()]));
    }
    Structure::of(function).order
}

/// Where the points of the function as it was before the edit are now.
struct Anchors {
    /// By old block and slot, an index into `points`.
    by_old_point: Vec<SmallVec<[Option<u32>; 4]>>,
    /// Every point of the edited function in order, by its new block, with no instruction dropped yet.
    points: Vec<Point>,
}

impl Anchors {
    fn find(function: &Function, order: &[BlockId]) -> Self {
        let mut anchors = Self { by_old_point: vec![SmallVec::new(); function.blocks.len()], points: Vec::new() };
        for (&id, block) in order.iter().zip((0..).map(BlockId)) {
            let start = Some(Point { block: id, slot: 0 });
            for (anchor, slot) in [start].into_iter().chain(function[id].insts.iter().map(|inst| inst.anchor)).zip(0..)
            {
                if let Some(old) = anchor {
                    let slots = &mut anchors.by_old_point[old.block.index()];
                    slots.resize(slots.len().max(old.slot as usize + 1), None);
                    slots[old.slot as usize] = Some(anchors.points.len() as u32);
                }
                anchors.points.push(Point { block, slot });
            }
        }
        // What stood after an instruction that is gone stands where it stood before that one.
        for slots in &mut anchors.by_old_point {
            (1..slots.len()).for_each(|slot| slots[slot] = slots[slot].or(slots[slot - 1]));
        }
        anchors
    }

    fn index(&self, block: BlockId, slot: u32) -> Option<u32> {
        let slots = self.by_old_point.get(block.index())?;
        *slots.get(slot as usize).or(slots.last())?
    }
}

struct Old {
    graph: Graph,
    leaves: Vec<Leaf>,
    origins: Vec<Option<Origin>>,
}

/// Copies values from the old graph to the function's new one.
struct Copier<'a> {
    old: Old,
    replacements: &'a [Option<Value>],
    anchors: &'a Anchors,
    function: &'a mut Function,
    copies: Vec<Option<Value>>,
    /// The old leaves that have a copy, and whose definitions have not been copied yet.
    reached: Vec<(usize, Value)>,
    pending: Vec<Value>,
    /// Each new value that had an origin, with that origin's anchor.
    placed: Vec<(u32, Origin, Value)>,
}

/// By old block, which of its phis and which of its instructions stay.
type Needed = Vec<[Vec<bool>; 2]>;

impl Copier<'_> {
    /// Parameters and an expression's inputs keep their order, used or not.
    fn copy_inputs(&mut self, definitions: &[Definition]) {
        for value in (0..self.old.graph.len()).map(Value::from) {
            let Node { op, imm, .. } = self.old.graph[value];
            let is_input = |leaf: &Leaf| leaf.global.is_none() && leaf.data.is_none();
            if op == Op::Input
                && definitions[imm as usize] == Definition::Outside
                && get(self.replacements, value).is_none()
                && is_input(&self.old.leaves[imm as usize])
            {
                self.copy(value);
            }
        }
        for index in 0..self.function.parameters.len() {
            self.function.parameters[index] = self.copy(self.function.parameters[index]);
        }
    }

    fn copy_needed(&mut self, order: &[BlockId], definitions: &[Definition]) -> Needed {
        let mut blocks = std::mem::take(&mut self.function.blocks);
        let mut needed: Needed =
            blocks.iter().map(|block| [vec![false; block.phis.len()], vec![false; block.insts.len()]]).collect();
        for id in order {
            let block = &mut blocks[id.index()];
            for (inst, is_needed) in block.insts.iter_mut().zip(&mut needed[id.index()][1]).filter(|it| !it.0.removable)
            {
                *is_needed = true;
                inst.args.iter_mut().for_each(|arg| *arg = self.copy(*arg));
                inst.result = inst.result.map(|result| self.copy(result));
            }
            block.terminator.args_mut().iter_mut().for_each(|arg| *arg = self.copy(*arg));
        }
        while let Some((leaf, result)) = self.reached.pop() {
            match definitions[leaf] {
                Definition::Phi(block, index) => {
                    needed[block.index()][0][index as usize] = true;
                    let phi = &mut blocks[block.index()].phis[index as usize];
                    phi.result = result;
                    phi.incoming.iter_mut().for_each(|edge| edge.1 = self.copy(edge.1));
                }
                Definition::Inst(block, index) if !needed[block.index()][1][index as usize] => {
                    needed[block.index()][1][index as usize] = true;
                    let inst = &mut blocks[block.index()].insts[index as usize];
                    inst.result = Some(result);
                    inst.args.iter_mut().for_each(|arg| *arg = self.copy(*arg));
                }
                _ => {}
            }
        }
        self.function.blocks = blocks;
        needed
    }

    /// A watch keeps nothing alive, so it goes if it needs a leaf that nothing else does.
    fn copy_watches(&mut self) -> Vec<Watch> {
        let (mut watches, placed) = (std::mem::take(&mut self.function.watches), self.placed.len());
        let mut is_lost = vec![false; if watches.is_empty() { 0 } else { self.copies.len() }];
        watches.retain_mut(|watch| self.try_copy(watch.value, Some(&mut is_lost)).map(|it| watch.value = it).is_some());
        self.placed.truncate(placed);
        watches
    }

    fn copy(&mut self, root: Value) -> Value {
        self.try_copy(root, None).expect("every leaf may be copied")
    }

    /// With `is_lost`, no further leaf is copied, and that table gathers the values that need one.
    fn try_copy(&mut self, root: Value, mut is_lost: Option<&mut Vec<bool>>) -> Option<Value> {
        self.pending.push(root);
        while let Some(&value) = self.pending.last() {
            if self.copies[usize::from(value)].is_some() {
                self.pending.pop();
                continue;
            }
            let (node, replacement) = (self.old.graph[value], get(self.replacements, value));
            if let Some(is_lost) = &mut is_lost
                && (is_lost[usize::from(value)] || (node.op == Op::Input && replacement.is_none()))
            {
                self.pending.drain(..).for_each(|user| is_lost[usize::from(user)] = true);
                return None;
            }
            let operands = if replacement.is_some() { replacement.as_slice() } else { node.args() };
            match operands.iter().find(|&&arg| self.copies[usize::from(arg)].is_none()) {
                Some(&missing) => self.pending.push(missing),
                None if let Some(new) = replacement => self.copies[usize::from(value)] = self.copies[usize::from(new)],
                None => self.copies[usize::from(value)] = Some(self.copy_node(value, node)),
            }
        }
        self.copies[usize::from(root)]
    }

    fn copy_node(&mut self, value: Value, node: Node) -> Value {
        match node.op {
            Op::Const => return self.function.graph.intern(node),
            Op::Undef => return self.function.graph.undef(node.ty),
            Op::Input => {
                let new = self.function.add_leaf(node.ty, std::mem::take(&mut self.old.leaves[node.imm as usize]));
                self.reached.push((node.imm as usize, new));
                return new;
            }
            _ => {}
        }
        let origin = self.old.origins.get(usize::from(value)).copied().flatten();
        let mut node = node.map(|arg| self.copies[usize::from(arg)].unwrap_or(arg));
        if let Some(guard) = node.guard() {
            // If its block was split, it stays in its own part.
            let slot = origin.filter(|origin| origin.block == guard).map_or(0, |origin| origin.slot);
            let anchor = self.anchors.index(guard, slot).unwrap_or(0);
            node.imm = Node::guarded_by(self.anchors.points[anchor as usize].block);
        }
        let new = rebuild(&mut self.function.graph, node);
        if let Some(origin) = origin.filter(|_| !self.function.graph[new].op.is_leaf()) {
            self.placed.extend(self.anchors.index(origin.block, origin.slot).map(|anchor| (anchor, origin, new)));
        }
        new
    }
}

/// Drops what is not needed, and renumbers the blocks. Gives, for each point in order, its slot from now on.
fn sweep(function: &mut Function, order: &[BlockId], needed: &Needed) -> Vec<u32> {
    let mut renumbered = vec![BlockId(0); function.blocks.len()];
    order.iter().zip(0..).for_each(|(old, new)| renumbered[old.index()] = BlockId(new));
    let mut slots = Vec::new();
    let blocks = order.iter().map(|&old| {
        let (mut block, [phis, insts]) = (std::mem::take(&mut function.blocks[old.index()]), &needed[old.index()]);
        slots.push(0);
        insts.iter().for_each(|&stays| slots.push(slots[slots.len() - 1] + u32::from(stays)));
        let (mut phis, mut insts) = (phis.iter(), insts.iter());
        block.phis.retain(|_| phis.next() == Some(&true));
        block.insts.retain(|_| insts.next() == Some(&true));
        block.map_successors(|old| renumbered[old.index()]);
        block.map_predecessors(|old| renumbered[old.index()]);
        block
    });
    function.blocks = blocks.collect();
    slots
}

/// Gives each value its first origin, with tags that grow in the new order.
fn place(function: &mut Function, anchors: &Anchors, slots: &[u32], mut placed: Vec<(u32, Origin, Value)>) {
    placed.sort_by_key(|&(anchor, origin, _)| (anchor, origin.tag));
    function.origins = vec![None; function.graph.len()];
    for ((anchor, origin, value), tag) in placed.into_iter().zip(0..) {
        let (block, slot) = (anchors.points[anchor as usize].block, slots[anchor as usize]);
        function.origins[usize::from(value)].get_or_insert(Origin { block, slot, tag, ..origin });
    }
}

/// Adds a node whose operands are new, with the folding that decides branches and indices. It is exact, so it needs
/// no float freedom. The e-graph does the rest.
pub(crate) fn rebuild(graph: &mut Graph, mut node: Node) -> Value {
    let operands = node;
    let args = operands.args();
    let is_all = |arg: Value, bits: u64| graph[arg].constant() == Some(Scalar::new(graph.ty(arg), bits));
    let decided = match node.op {
        // Each part of an undef is an undef of its own, which can be chosen alone.
        Op::Swizzle | Op::Column if graph[args[0]].op == Op::Undef => return graph.undef(node.ty),
        Op::Bcsel if args[1] == args[2] => Some(args[1]),
        Op::Bcsel => graph[args[0]].constant().map(|holds| args[if holds.bits == 1 { 1 } else { 2 }]),
        Op::Iand | Op::Ior if node.ty.is_bool() => {
            let wins = u64::from(node.op == Op::Ior);
            let side = |side: usize| match () {
                () if is_all(args[side], wins) => Some(args[side]),
                () => is_all(args[side], 1 - wins).then_some(args[1 - side]),
            };
            side(0).or(side(1))
        }
        _ => None,
    };
    if let Some(value) = decided {
        return graph.splat(value, node.ty.lanes);
    }
    if let Some(value) = fold(graph, node) {
        return value;
    }
    if node.op.divides_integers() && graph.constants(args[1]).is_some_and(|lanes| node.op.never_traps_on(&lanes)) {
        node.imm = 0;
    }
    if node.op.is_shift() && graph.constants(args[1]).is_some() {
        node.imm = 0;
    }
    if let Some(count) = tightened_count(graph, &node) {
        node.args_mut()[1] = count;
    }
    graph.add(node)
}

/// `n & 31` for a count of `n & 63` that is promised to be below 32. Drivers drop just that mask, as GPUs apply it anyway.
fn tightened_count(graph: &mut Graph, shift: &Node) -> Option<Value> {
    let count = graph[*shift.args().get(1).filter(|_| shift.op.is_shift() && shift.imm == Node::COUNT_IN_RANGE)?];
    let needed = u64::from(shift.ty.bits) - 1;
    let is_loose = |&mask: &Value| graph[mask].constant().is_some_and(|mask| mask.bits & needed == needed);
    let at = count.args().iter().position(is_loose).filter(|_| count.op == Op::Iand)?;
    let mask = graph.constant(Scalar::new(count.ty, needed));
    Some(graph.op(Op::Iand, &[count.args()[1 - at], mask], count.mode))
}

/// Which freedoms are safe may not be known yet, so this uses none. A NaN keeps its payload by staying as it is.
fn fold(graph: &mut Graph, mut node: Node) -> Option<Value> {
    node.mode = node.mode.withholding(Freedoms::all());
    graph.constant_fold(&node).filter(|&value| !graph.constants(value).iter().flatten().any(|lane| lane.is_nan()))
}

impl Op {
    /// Whether an integer division by these constants is defined for every dividend.
    pub(crate) fn never_traps_on(self, divisors: &[Scalar]) -> bool {
        divisors
            .iter()
            .all(|divisor| divisor.bits != 0 && (divisor.signed() != -1 || matches!(self, Op::Udiv | Op::Umod)))
    }
}
