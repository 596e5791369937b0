//! Finding the one piece of code that does the work of two arms: their anti-unification.
//!
//! ```text
//! first    (p - b) / a + b        second   (p - b) * z + b
//! both     (p - b) * (c ? 1 / a : z) + b
//! ```
//!
//! The arms' blocks, phis and instructions are paired in order. Their operands are walked in step, and a select stands
//! wherever they part.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::describe::is_uniform;
use crate::analysis::{Pointers, Readiness};
use crate::ir::{
    Action, Block, BlockId, Builder, DataType, Editor, Freedoms, Function, Globals, Inst, InstKind, Mode, Node, Op,
    Properties, Space, Terminator, Type, Value,
};

/// The most blocks in an arm, pairs of values, and levels of operands. They bound the time and the recursion.
const MAX_BLOCKS: usize = 64;
const MAX_PAIRS: usize = 2048;
const MAX_DEPTH: usize = 200;

/// The blocks of an arm, and the one from which it goes on. For an empty arm that is the header.
#[derive(Clone)]
pub struct Arm {
    pub blocks: Range<u32>,
    pub last: BlockId,
}

/// The second arm, as it is once it does the work of both.
pub struct Unified {
    blocks: Vec<Block>,
    /// The loads of the first arm that go above both.
    loads: Vec<Inst>,
    /// The first arm's blocks, if it has only arithmetic and such loads.
    emptied: Option<BlockId>,
    /// One value for each pair of results.
    pub results: Vec<Value>,
    /// How many values the graph had before.
    pub first_new: usize,
    /// Whether a division has left the test that guarded it.
    pub drops_a_test: bool,
}

impl Unified {
    pub fn operands(&self) -> impl Iterator<Item = Value> {
        self.blocks.iter().flat_map(Block::operands).chain(self.results.iter().copied())
    }

    /// Puts it in the place of the second arm, which `header` leads to.
    pub fn apply(self, editor: &mut Editor<'_>, header: BlockId, second: &Arm) {
        if let Some(block) = self.emptied {
            editor.function[block].insts.clear();
            editor.move_code(block, header);
        }
        editor.function[header].insts.extend(self.loads.into_iter().map(|load| Inst { anchor: None, ..load }));
        second.blocks.clone().zip(self.blocks).for_each(|(id, block)| editor.function[BlockId(id)] = block);
        editor.touch();
    }
}

/// Whether an instruction may run where the source had none.
pub fn may_run_ahead(inst: &Inst, function: &Function, globals: &Globals, pointers: &Pointers) -> bool {
    let is_plain =
        inst.result.and_then(|result| function.leaf(result)).is_none_or(|leaf| !leaf.decorated && !leaf.feeds_position);
    let reads_safely =
        || pointers.locate(function, globals, &inst.args).is_some_and(|it| it.is_safe_to_read(function, globals));
    inst.action == Action::Load && inst.kind != InstKind::Free && is_plain && reads_safely()
}

/// Unifies two arms and their results. The first runs if `condition` holds, and `header` will lead to the second. It
/// adds only values, so the function is as it was if nothing is applied.
pub fn unify(
    editor: &mut Editor<'_>,
    (ready, pointers): (&Readiness, &Pointers),
    header: BlockId,
    condition: Value,
    arms: &[Arm; 2],
    results: &[Vec<Value>; 2],
) -> Option<Unified> {
    let (function, globals) = (&mut *editor.function, &*editor.globals);
    (arms.iter().all(|arm| arm.blocks.len() <= MAX_BLOCKS)).then_some(())?;
    let is_floating = |inst: &Inst| may_run_ahead(inst, function, globals, pointers);
    let code = |arm: &Arm| &function.blocks[arm.blocks.start as usize..arm.blocks.end as usize];
    let is_bare = |arm: &Arm| {
        matches!(code(arm), [] | [_])
            && code(arm).iter().all(|it| it.phis.is_empty() && it.insts.iter().all(is_floating))
    };
    // The index of a descriptor must be uniform. It may come from a select now, or have been so only within its arm.
    let is_condition_uniform = is_uniform(function, condition);
    let picks_late = |inst: &Inst| {
        descriptor_index(inst, function, globals, pointers)
            .is_some_and(|index| ready.is_after(index, header) || !is_uniform(function, index))
    };
    (is_condition_uniform || !code(&arms[1]).iter().flat_map(|block| &block.insts).any(picks_late)).then_some(())?;
    let (mut pairs, mut twins) = (Vec::new(), FxHashMap::default());
    let are_bare = arms.iter().all(is_bare);
    if !are_bare {
        (arms[0].blocks.len() == arms[1].blocks.len()).then_some(())?;
        for (at, (first, second)) in code(&arms[0]).iter().zip(code(&arms[1])).enumerate() {
            has_same_shape(first, second, arms, arms.iter().all(|arm| arm.blocks.start + at as u32 == arm.last.0))
                .then_some(())?;
            twins.extend(first.phis.iter().zip(&second.phis).map(|(a, b)| (a.result, b.result)));
            let (mut own, mut others) = (
                first.insts.iter().filter(|it| !is_floating(it)),
                second.insts.iter().enumerate().filter(|it| !is_floating(it.1)),
            );
            for inst in own.by_ref() {
                let (index, twin) = others.next().filter(|(_, twin)| does_the_same(function, inst, twin))?;
                twins.extend(inst.result.zip(twin.result));
                pairs.push((at, index, inst.clone()));
            }
            others.next().is_none().then_some(())?;
        }
    }
    let are_alike = |(&a, &b): (&Value, &Value)| {
        let facts =
            |value: Value| function.leaf(value).map(|it| (it.data, it.relaxed, it.decorated || it.feeds_position));
        function.graph.ty(a) == function.graph.ty(b)
            && facts(a) == facts(b)
            && facts(a).is_some_and(|(.., stays)| !stays)
    };
    twins.iter().all(are_alike).then_some(())?;
    let loads =
        code(&arms[0]).iter().flat_map(|block| &block.insts).filter(|inst| is_floating(inst)).cloned().collect();
    let (firsts, mut blocks) = (code(&arms[0]).to_vec(), code(&arms[1]).to_vec());
    let first_new = function.graph.len();
    let mut unifier = Unifier {
        function,
        ready,
        header,
        condition,
        arms,
        twins,
        known: FxHashMap::default(),
        drops_a_test: false,
        are_bare,
    };
    for (at, index, inst) in pairs {
        let twin = &mut blocks[at].insts[index];
        for (position, &arg) in inst.args.iter().enumerate() {
            let both = unifier.both(arg, twin.args[position], 0)?;
            // A number that the arms computed alike may still come from selected operands.
            let is_number = unifier.function.graph.ty(arg) != Type::OPAQUE;
            if both != twin.args[position] || (inst.action == Action::Foreign && is_number && arg != both) {
                may_differ(unifier.function, globals, pointers, [&inst, twin], position, is_condition_uniform)
                    .then_some(())?;
            }
            twin.args[position] = both;
        }
    }
    for (first, second) in firsts.iter().zip(&mut blocks).filter(|_| !are_bare) {
        for (phi, twin) in first.phis.iter().zip(&mut second.phis) {
            for edge in &mut twin.incoming {
                edge.1 = unifier.both(
                    phi.from(BlockId(edge.0.0.checked_sub(arms[1].blocks.start)? + arms[0].blocks.start))?,
                    edge.1,
                    0,
                )?;
            }
        }
        for (&arg, twin) in first.terminator.args().iter().zip(second.terminator.args_mut()) {
            *twin = unifier.both(arg, *twin, 0)?;
        }
    }
    let results = results[0].iter().zip(&results[1]).map(|(&a, &b)| unifier.both(a, b, 0)).collect::<Option<_>>()?;
    let emptied = (are_bare && !arms[0].blocks.is_empty()).then_some(BlockId(arms[0].blocks.start));
    Some(Unified { blocks, loads, emptied, results, first_new, drops_a_test: unifier.drops_a_test })
}

/// The index by which an instruction picks from an array of descriptors.
pub(super) fn descriptor_index(
    inst: &Inst,
    function: &Function,
    globals: &Globals,
    pointers: &Pointers,
) -> Option<Value> {
    let location = pointers.locate(function, globals, inst.address()?)?;
    let is_resource = matches!(location.space, Space::Handle | Space::Uniform | Space::Storage);
    let is_array = location.root_type.is_none_or(|ty| matches!(globals.types[ty], DataType::Array { .. }));
    location.path.get(1).copied().filter(|_| is_resource && is_array)
}

/// Whether two blocks lead on alike, and only within their arms unless they are the last.
fn has_same_shape(first: &Block, second: &Block, arms: &[Arm; 2], is_last: bool) -> bool {
    let shape = |block: &Block, arm: &Arm| {
        let place = |target: BlockId| arm.blocks.contains(&target.0).then(|| target.0 - arm.blocks.start);
        let named = block.merge_block().into_iter().chain(block.latch());
        let targets: Vec<Option<u32>> = block.terminator.successors().into_iter().chain(named).map(place).collect();
        (targets, block.phis.len(), block.hint, block.tag, block.terminator.args().len())
    };
    let stays_inside = first.terminator.successors().iter().all(|it| arms[0].blocks.contains(&it.0));
    let ends_alike = match (&first.terminator, &second.terminator) {
        (Terminator::Jump(_), Terminator::Jump(_)) | (Terminator::Branch { .. }, Terminator::Branch { .. }) => true,
        (Terminator::Switch { cases: a, .. }, Terminator::Switch { cases: b, .. }) => {
            a.iter().map(|it| it.0).eq(b.iter().map(|it| it.0))
        }
        (Terminator::Exit(a, _), Terminator::Exit(b, _)) => a == b,
        _ => false,
    };
    ends_alike
        && !first.feeds_position
        && !second.feeds_position
        && shape(first, &arms[0]) == shape(second, &arms[1])
        && (stays_inside || is_last)
}

/// Whether one instruction can do the work of two. Those that see which other invocations run them cannot.
fn does_the_same(function: &Function, a: &Inst, b: &Inst) -> bool {
    let is_private = match a.action {
        Action::Call(_) => false,
        Action::Foreign => a.removable || a.kind == InstKind::Texture,
        _ => true,
    };
    let types = |inst: &Inst| inst.args.iter().map(|&arg| function.graph.ty(arg)).collect::<Vec<_>>();
    is_private
        && !a.feeds_position
        && !b.feeds_position
        && (a.action, a.tag, a.write_mask) == (b.action, b.tag, b.write_mask)
        && types(a) == types(b)
}

/// Whether an operand of two instructions may become a choice between them.
fn may_differ(
    function: &Function,
    globals: &Globals,
    pointers: &Pointers,
    [a, b]: [&Inst; 2],
    at: usize,
    is_uniform: bool,
) -> bool {
    // Some operands must be constants, and there is no telling which.
    let is_fixed = |inst: &Inst| {
        function.graph.constants(inst.args[at]).is_some()
            || function.leaf(inst.args[at]).is_some_and(|it| it.specialized)
    };
    match (a.action, a.address()) {
        (Action::Store, _) if at == 0 => true,
        (_, Some(address)) => {
            let space = pointers.locate(function, globals, address).map(|location| location.space);
            let picks_descriptor = space != Some(Space::Workgroup) && at + address.len() < a.args.len() + 2;
            !(picks_descriptor || (is_fixed(a) && is_fixed(b)))
                && matches!(space, Some(Space::Storage | Space::Workgroup | Space::Uniform))
        }
        (Action::Construct, _) => true,
        // A derivative would now see the neighbours that took the other arm.
        (Action::Foreign, _) => {
            let sees_neighbours = a.kind == InstKind::Derivative
                || (a.kind == InstKind::Texture
                    && !a.name.contains("Explicit")
                    && !a.name.contains("Fetch")
                    && a.removable);
            !is_fixed(a) && !is_fixed(b) && (is_uniform || !sees_neighbours)
        }
        _ => false,
    }
}

struct Unifier<'a> {
    function: &'a mut Function,
    ready: &'a Readiness,
    header: BlockId,
    condition: Value,
    arms: &'a [Arm; 2],
    /// For each phi and result of the first arm, that of the second.
    twins: FxHashMap<Value, Value>,
    /// What has been made of pairs, and of values of one arm alone.
    known: FxHashMap<[Option<Value>; 2], Value>,
    drops_a_test: bool,
    are_bare: bool,
}

impl Unifier<'_> {
    /// Whether the source computed a value in one of the arms, so that it is not there for nothing.
    fn is_inside(&self, value: Value) -> bool {
        let in_arm = |block: BlockId| self.arms.iter().any(|arm| arm.blocks.contains(&block.0));
        !self.function.graph[value].op.is_leaf()
            && self.function.origin(value).is_none_or(|origin| in_arm(origin.block))
    }

    /// A value that is `a` where the first arm ran, and else `b`.
    fn both(&mut self, a: Value, b: Value, depth: usize) -> Option<Value> {
        if a == b || self.twins.get(&a) == Some(&b) {
            return Some(b);
        }
        if let Some(&known) = self.known.get(&[Some(a), Some(b)]) {
            return Some(known);
        }
        (self.known.len() < MAX_PAIRS && depth < MAX_DEPTH).then_some(())?;
        let result = match self.in_step(a, b) {
            Some([first, mut second]) => {
                for (&own, other) in first.args().iter().zip(second.args_mut()) {
                    *other = self.both(own, *other, depth + 1)?;
                }
                let shared = self.function.graph.add(second);
                let origin = self
                    .function
                    .origin(b)
                    .filter(|_| usize::from(shared) >= self.function.graph.len() - 1 && !self.are_bare);
                origin.into_iter().for_each(|origin| self.function.set_origin(shared, origin));
                shared
            }
            None => self.select(a, b, depth)?,
        };
        self.known.insert([Some(a), Some(b)], result);
        Some(result)
    }

    /// The nodes of two values that do the same, with their operands in matching order.
    fn in_step(&mut self, a: Value, b: Value) -> Option<[Node; 2]> {
        (self.is_inside(a) && self.is_inside(b)).then_some(())?;
        let [mut first, mut second] = [a, b].map(|value| self.function.graph[value]);
        if first.op != second.op {
            (first, second) = (self.as_product(first, &second), self.as_product(second, &first));
        }
        let graph = &self.function.graph;
        let moved = |guard: BlockId| {
            self.arms[0]
                .blocks
                .contains(&guard.0)
                .then(|| BlockId(guard.0 - self.arms[0].blocks.start + self.arms[1].blocks.start))
        };
        first.imm = first.guard().and_then(moved).map_or(first.imm, Node::guarded_by);
        let likeness = |first: &Node| {
            let pairs = first.args().iter().zip(second.args());
            let score = |(&a, &b): (&Value, &Value)| {
                let is_same = a == b || self.twins.get(&a) == Some(&b);
                (graph.ty(a) == graph.ty(b))
                    .then_some(2 * usize::from(is_same) + usize::from(graph[a].op == graph[b].op))
            };
            pairs.map(score).sum::<Option<usize>>()
        };
        let mut swapped = first;
        if first.op.has(Properties::COMMUTATIVE) {
            swapped.args_mut().swap(0, 1);
        }
        first = if likeness(&swapped) > likeness(&first) { swapped } else { first };
        // A lane of two different vectors is cheaper to select than the vectors are, and so is a product of matrices.
        let differ = |(a, b): (&Value, &Value)| a != b && self.twins.get(a) != Some(b);
        let widens = |(a, b): (&Value, &Value)| {
            graph.ty(*a).size() > first.ty.size()
                && differ((a, b))
                && !(self.is_inside(*a) && graph[*a].op == graph[*b].op)
        };
        let is_wider = first.args().iter().zip(second.args()).any(widens)
            && (first.op.has(Properties::STRUCTURE) || first.op == Op::Fmatmul);
        // An operation with a constant operand is often much cheaper than one with a chosen operand.
        let loses_constant = |(a, b): (&Value, &Value)| {
            differ((a, b)) && (graph.constants(*a).is_some() || graph.constants(*b).is_some())
        };
        let needs_constants = first.op.divides_integers()
            || first.op.extracts_field()
            || first.op.extracted_bits().is_some()
            || matches!(first.op, Op::Fpow | Op::Imul);
        let is_dearer = needs_constants
            && first.args().iter().zip(second.args()).skip(usize::from(first.op != Op::Imul)).any(loses_constant);
        let is_shift = matches!(first.op, Op::Ishl | Op::Ishr | Op::Ushr);
        (egg::Language::matches(&first, &second) && likeness(&first).is_some() && !is_wider && !is_dearer).then(|| {
            // Two constant counts in range make a chosen one that is.
            let is_in_range = |node: &Node| {
                let counts = graph.constants(node.args()[1]);
                counts.is_some_and(|counts| counts.iter().all(|count| count.bits < node.ty.bits.into()))
            };
            if is_shift && first.args()[1] != second.args()[1] && is_in_range(&first) && is_in_range(&second) {
                second.imm = Node::COUNT_IN_RANGE;
            }
            [first, second]
        })
    }

    /// A negated product as a product, and so a quotient where it may be regrouped; any other node as it is.
    fn as_product(&mut self, node: Node, twin: &Node) -> Node {
        let graph = &mut self.function.graph;
        if node.op == Op::Fneg && twin.op == Op::Fmul && graph[node.args()[0]].op == Op::Fmul {
            let mut product = graph[node.args()[0]];
            // The factor that the two have in common stays as it is.
            let at = usize::from(!twin.args().contains(&product.args()[1]));
            product.args_mut()[at] = graph.op(Op::Fneg, &[product.args()[at]], node.mode);
            return product;
        }
        if node.op != Op::Fdiv || !node.mode.usable.contains(Freedoms::REASSOC) {
            return node;
        }
        let reciprocal = graph.op(Op::Frcp, &node.args()[1..], node.mode);
        Node::new(Op::Fmul, node.ty, &[node.args()[0], reciprocal], node.mode, 0)
    }

    fn select(&mut self, a: Value, b: Value, depth: usize) -> Option<Value> {
        let ty = self.function.graph.ty(a);
        (ty != Type::OPAQUE && ty.lanes <= Type::MAX_LANES).then_some(())?;
        let sides = [self.alone(a, 0, depth)?, self.alone(b, 1, depth)?];
        let graph = &mut self.function.graph;
        let columns = (0..ty.columns).map(|index| {
            let operands = [self.condition, graph.column(sides[0], index), graph.column(sides[1], index)];
            graph.op(Op::Bcsel, &operands, Mode::FREE)
        });
        let columns: Vec<Value> = columns.collect();
        Some(graph.mat(&columns))
    }

    /// A value of one arm, computed whichever arm ran. `None` if that could trap.
    fn alone(&mut self, value: Value, side: usize, depth: usize) -> Option<Value> {
        let (mut key, mut node) = ([None; 2], self.function.graph[value]);
        key[side] = Some(value);
        let above = BlockId(self.arms[side].blocks.start.saturating_sub(1));
        if node.op.is_leaf() || !self.ready.is_after(value, above) {
            return Some(self.twins.get(&value).copied().unwrap_or(value));
        }
        if let Some(&known) = self.known.get(&key) {
            return Some(known);
        }
        (self.known.len() < MAX_PAIRS && depth < MAX_DEPTH).then_some(())?;
        if node.guard().is_some_and(|guard| self.arms[side].blocks.contains(&guard.0)) {
            self.is_safe_untested(&node, side).then_some(())?;
            (node.imm, self.drops_a_test) = (Node::guarded_by(self.header), true);
        }
        for arg in node.args_mut() {
            *arg = self.alone(*arg, side, depth + 1)?;
        }
        let result = self.function.graph.add(node);
        self.known.insert(key, result);
        Some(result)
    }

    /// Whether the other arm runs only where a division's divisor is above some unsigned value, and so is not zero.
    fn is_safe_untested(&self, division: &Node, side: usize) -> bool {
        let test = &self.function.graph[self.condition];
        let below = if side == 0 { Op::Uge } else { Op::Ult };
        self.are_bare
            && matches!(division.op, Op::Udiv | Op::Umod)
            && test.op == below
            && test.args() == division.args()
    }
}
