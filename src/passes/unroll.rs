//! Replacing a loop by a copy of its body for each trip.
//!
//! ```text
//! before   for (i = 0; i < 2; i++) s += w[i] * x      for (i = id; i < 16; i += 64) f(i)
//! after    s += w[0] * x;  s += w[1] * x              if (id < 16) f(id)
//! ```
//!
//! The copies stand in a loop that never repeats, so a `break` is still one. [`simplify_cfg`](super::simplify_cfg)
//! then takes the tests that have become constant, and removes that loop. Only innermost loops are unrolled.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::{ExitTest, Loop, Readiness};
use crate::ir::{
    Block, BlockId, Builder, Cfg, Editor, Function, Globals, Hint, Merge, Node, Op, Origin, Point, Properties, Scalar,
    Structure, Terminator, Type, Value, Watch, rebuild,
};

/// Mesa unrolls a loop of at most this many trips...
pub(super) const MAX_TRIPS: usize = 32;
/// ...whose copies come to at most this many instructions.
const MAX_SIZE: usize = 32 * 26;
/// It unrolls a loop that asks for it whatever its size. That is followed up to these.
const MAX_HINTED_TRIPS: usize = 1024;
const MAX_HINTED_SIZE: usize = 30_000;

/// Which loops to unroll.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Loops {
    /// All that a driver would. The result is for counting: a `continue` may have lost its loop.
    AsDriversDo,
    /// Those of them that stay valid SPIR-V, decide no position, and have at most this many instructions then.
    UpTo(usize),
    /// Those that can run at most once, which drivers do not see.
    WithOneTrip,
}

/// Gives whether any loop was unrolled. `budget` is how many instructions may still be copied.
pub fn unroll(function: &mut Function, globals: &mut Globals, which: Loops, budget: &mut usize) -> bool {
    if function.blocks.iter().all(|block| block.latch().is_none()) || globals.has_unknown_code {
        return false;
    }
    let (cfg, structure, ready) = (Cfg::of(function), Structure::of(function), Readiness::of(function));
    let (loops, last_uses) = (Loop::all(function, &cfg), last_uses(function));
    let is_innermost = |&(at, it): &(usize, &Loop)| loops.get(at + 1).is_none_or(|next| next.header >= it.exit);
    let mut chosen = Vec::new();
    for (_, &it) in loops.iter().enumerate().filter(is_innermost) {
        let Some((test, trips)) = count(function, &cfg, &ready, it, which) else { continue };
        if which != Loops::AsDriversDo && !stays_valid(function, &cfg, &structure, &last_uses, it) {
            continue;
        }
        let body = body_of(function, &ready, it);
        let size = trips * size_of(function, it, &body);
        let most = if function[it.header].hint == Some(Hint::Dissolve) { MAX_HINTED_SIZE } else { MAX_SIZE };
        let fits = match which {
            Loops::AsDriversDo => size <= most,
            Loops::UpTo(limit) => size <= most.min(limit),
            Loops::WithOneTrip => true,
        };
        if let Some(rest) = budget.checked_sub(size).filter(|_| fits) {
            *budget = rest;
            chosen.push((it, test, trips));
        }
    }
    if chosen.is_empty() {
        return false;
    }
    let mut guarded: FxHashMap<BlockId, Vec<Value>> = FxHashMap::default();
    for value in (0..function.graph.len()).map(Value::from) {
        function.graph[value].guard().into_iter().for_each(|guard| guarded.entry(guard).or_default().push(value));
    }
    let mut watches: FxHashMap<BlockId, Vec<Watch>> = FxHashMap::default();
    function.watches.iter().for_each(|watch| watches.entry(watch.point.block).or_default().push(watch.clone()));
    let mut editor = Editor::new(function, globals);
    for (it, test, trips) in chosen {
        let (copies, offset) = (FxHashMap::default(), 0);
        let mut unroller = Unroller { editor: &mut editor, it, ready: &ready, watches: &watches, copies, offset };
        unroller.close_over(&cfg, &guarded);
        unroller.unroll(test, trips);
    }
    editor.finish()
}

/// The test that ends a loop, and how often it is passed.
fn count(function: &Function, cfg: &Cfg, ready: &Readiness, it: Loop, which: Loops) -> Option<(ExitTest, usize)> {
    let limit = match function[it.header].hint {
        Some(Hint::Keep) => return None,
        _ if which == Loops::WithOneTrip => 1,
        Some(Hint::Dissolve) => MAX_HINTED_TRIPS,
        None => MAX_TRIPS,
    };
    it.exit_tests(function, cfg).into_iter().find_map(|test| {
        let (trips, is_certain) = it.trips(function, ready, test, limit)?;
        // A test at the end of the body has let the first trip run already.
        let runs_once = trips == 0 || test.block < it.latch;
        (if which == Loops::WithOneTrip { !is_certain && runs_once } else { is_certain }).then_some((test, trips))
    })
}

/// Whether the copies would be structured, and would leave every position as it is.
fn stays_valid(
    function: &Function,
    cfg: &Cfg,
    structure: &Structure,
    last_uses: &FxHashMap<Value, BlockId>,
    it: Loop,
) -> bool {
    // `if (c) continue;` needs no merge block in a loop, and would in its copies.
    let falls_in = |&from: &BlockId| {
        (structure.header(from) == Some(it.header) || from == it.header)
            && function[from].terminator.successors().iter().all(|next| [it.latch, it.exit].contains(next))
    };
    let is_marked = |value: Value| function.leaf(value).is_some_and(|leaf| leaf.feeds_position);
    let decides_position = it.blocks().map(|block| &function[block]).any(|block| {
        block.feeds_position
            || block.insts.iter().any(|inst| inst.feeds_position)
            || block.phis.iter().any(|it| is_marked(it.result))
    });
    // Past several ways out, a value goes through a phi, which a pointer or an image must not.
    let mut results = it.blocks().flat_map(|block| &function[block].insts).filter_map(|inst| inst.result);
    let mut needs_opaque_phi = || results.any(|result| last_uses.get(&result).is_some_and(|&block| block >= it.exit));
    matches!(cfg.predecessors(it.latch), [only] if falls_in(only))
        && !decides_position
        && (cfg.predecessors(it.exit).len() <= 1 || !needs_opaque_phi())
}

/// For each pointer, image and aggregate, the last block with an instruction that takes it.
fn last_uses(function: &Function) -> FxHashMap<Value, BlockId> {
    let blocks = function.numbered_blocks();
    let uses = blocks.flat_map(|(id, block)| block.insts.iter().flat_map(|inst| &inst.args).map(move |&arg| (arg, id)));
    uses.filter(|&(arg, _)| function.graph.ty(arg) == Type::OPAQUE).collect()
}

/// The values that a loop computes anew on each trip.
fn body_of(function: &Function, ready: &Readiness, it: Loop) -> Vec<Value> {
    let blocks = it.blocks().map(|block| &function[block]);
    let mut pending: Vec<Value> = blocks.flat_map(Block::operands).collect();
    let mut seen = FxHashSet::default();
    while let Some(value) = pending.pop() {
        if ready.is_after(value, BlockId(it.header.0 - 1)) && seen.insert(value) {
            pending.extend(function.graph[value].args());
        }
    }
    seen.into_iter().collect()
}

/// About how many instructions one trip has.
fn size_of(function: &Function, it: Loop, body: &[Value]) -> usize {
    let computed = body.iter().map(|&value| &function.graph[value]).filter(|node| !node.op.has(Properties::STRUCTURE));
    computed.map(|node| node.ty.size()).sum::<usize>()
        + it.blocks().map(|block| function[block].insts.len()).sum::<usize>()
        + 1
}

struct Unroller<'a, 'f> {
    editor: &'a mut Editor<'f>,
    it: Loop,
    ready: &'a Readiness,
    watches: &'a FxHashMap<BlockId, Vec<Watch>>,
    /// The copies of the loop's values in the trip at hand, and how far its blocks are from the loop's.
    copies: FxHashMap<Value, Value>,
    offset: u32,
}

impl Unroller<'_, '_> {
    /// Makes the code after the loop take what it needs of it through phis.
    fn close_over(&mut self, cfg: &Cfg, guarded: &FxHashMap<BlockId, Vec<Value>>) {
        let exit = self.it.exit;
        for block in self.it.blocks().filter(|&block| cfg.rank(exit).is_some() && cfg.dominates(block, exit)) {
            let code = &self.editor.function[block];
            let defined =
                code.phis.iter().map(|phi| phi.result).chain(code.insts.iter().filter_map(|inst| inst.result));
            for value in defined.chain(guarded.get(&block).into_iter().flatten().copied()).collect::<Vec<_>>() {
                let incoming = cfg.predecessors(exit).iter().map(|&from| (from, value)).collect();
                let result = self.editor.add_phi(exit, value, incoming);
                self.editor.replace(value, result);
            }
        }
    }

    fn unroll(&mut self, test: ExitTest, trips: usize) {
        let Loop { header, exit, preheader, back, .. } = self.it;
        let function = &mut *self.editor.function;
        let exit_phis: Vec<_> = function[exit].phis.iter_mut().map(|phi| std::mem::take(&mut phi.incoming)).collect();
        let never = function.add_block(Block::unreachable());
        let start = BlockId(function.blocks.len() as u32 + 1);
        let wrapper =
            function.add_block(Block { merge: Some(Merge::Loop { exit, latch: never }), ..Block::jumping_to(start) });
        function[preheader].terminator.map_targets(|target| if target == header { wrapper } else { target });
        let carried: Vec<_> =
            function[header].phis.iter().filter_map(|phi| Some((phi.result, self.it.steps(phi)?))).collect();
        let mut values: Vec<Value> = carried.iter().map(|(_, [first, _])| *first).collect();
        for trip in 0..=trips {
            self.offset = self.editor.function.blocks.len() as u32 - header.0;
            self.copies = carried.iter().map(|(phi, _)| *phi).zip(values).collect();
            // In the last trip the test fails. Only its arm that leaves is run after it.
            self.copy_blocks((trip == trips).then_some(test));
            for (index, edges) in exit_phis.iter().enumerate() {
                let copied: Vec<_> = edges.iter().map(|&(from, value)| (self.block(from), self.value(value))).collect();
                self.editor.function[exit].phis[index].incoming.extend(copied);
            }
            values = carried.iter().map(|(_, [_, next])| self.value(*next)).collect();
            let (last, next) = (self.block(back), BlockId(self.editor.function.blocks.len() as u32));
            let own_header = self.block(header);
            self.editor.function[last]
                .terminator
                .map_targets(|target| if target == own_header { next } else { target });
        }
        self.editor.function.add_block(Block::unreachable());
        self.editor.touch();
    }

    fn block(&self, old: BlockId) -> BlockId {
        if self.it.range().contains(&old.0) { BlockId(old.0 + self.offset) } else { old }
    }

    fn copy_blocks(&mut self, failing: Option<ExitTest>) {
        let mut blocks: Vec<Block> = self.it.blocks().map(|block| self.editor.function[block].clone()).collect();
        (blocks[0].phis, blocks[0].merge, blocks[0].hint, blocks[0].tag) = (Vec::new(), None, None, 0);
        for block in &blocks {
            for result in
                block.phis.iter().map(|phi| phi.result).chain(block.insts.iter().filter_map(|inst| inst.result))
            {
                let leaf = self.editor.function.leaf(result).cloned().unwrap_or_default();
                self.copies.insert(result, self.editor.function.add_leaf(self.editor.function.graph.ty(result), leaf));
            }
        }
        for (old, mut block) in self.it.blocks().zip(blocks) {
            let id = self.block(old);
            block.map_values(|value| self.value(value));
            block.map_successors(|block| self.block(block));
            block.map_predecessors(|block| self.block(block));
            block.insts.iter_mut().zip(1..).for_each(|(inst, slot)| inst.anchor = Some(Point { block: id, slot }));
            if let (Some(test), Terminator::Branch { condition, .. }) =
                (failing.filter(|it| it.block == old), &mut block.terminator)
            {
                *condition = self.editor.function.graph.constant(Scalar::new(Type::BOOL, (!test.stays_if).into()));
            }
            self.editor.function.add_block(block);
            for watch in self.watches.get(&old).into_iter().flatten() {
                let copy = Watch {
                    value: self.value(watch.value),
                    point: Point { block: id, ..watch.point },
                    ..watch.clone()
                };
                self.editor.function.watches.push(copy);
            }
        }
    }

    fn known(&self, value: Value) -> Option<Value> {
        let is_outside = !self.ready.is_after(value, BlockId(self.it.header.0 - 1));
        // A newer leaf is a phi that `close_over` has added to an earlier loop.
        let is_foreign_leaf = || self.editor.function.graph[value].op == Op::Input;
        self.copies.get(&value).copied().or_else(|| (is_outside || is_foreign_leaf()).then_some(value))
    }

    /// The copy of a value in the trip at hand.
    fn value(&mut self, root: Value) -> Value {
        let mut pending = vec![root];
        while let Some(&value) = pending.last() {
            let node = self.editor.function.graph[value];
            if self.known(value).is_some() {
                pending.pop();
            } else if let Some(&missing) = node.args().iter().find(|&&arg| self.known(arg).is_none()) {
                pending.push(missing);
            } else {
                let mut node = node.map(|arg| self.known(arg).unwrap_or(arg));
                node.imm = node.guard().map_or(node.imm, |guard| Node::guarded_by(self.block(guard)));
                let first_new = self.editor.function.graph.len();
                let copy = rebuild(&mut self.editor.function.graph, node);
                if let Some(origin) = self.editor.function.origin(value).filter(|_| usize::from(copy) >= first_new) {
                    self.editor.function.set_origin(copy, Origin { block: self.block(origin.block), ..origin });
                }
                self.copies.insert(value, copy);
            }
        }
        self.known(root).unwrap_or(root)
    }
}
