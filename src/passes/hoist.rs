//! Moving above a branch what every path through it runs.
//!
//! ```text
//! before   if (c) { f(sample(p)) } else { g(sample(p)) }       if (c) { f(a / b) }  g(a / b)
//! after    s = sample(p);  if (c) { f(s) } else { g(s) }       q = a / b;  if (c) { f(q) }  g(q)
//! ```
//!
//! That covers loads, samples and guarded arithmetic, which stand in a block of their own. No path does more work than
//! it did, and the arithmetic on the results becomes one value too.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::describe::is_uniform;
use super::float_uniforms::repeat;
use super::known_memory::has_unknown_effect;
use super::unify::descriptor_index;
use crate::analysis::{Pointers, Readiness};
use crate::ir::{
    Action, BlockId, Builder, Cfg, Editor, Function, Globals, Inst, InstKind, Memory, Merge, Node, Op, Structure,
    TypeId, Value,
};

/// Values that are equal wherever both are computed have one class.
type Class = u32;

/// By class, what a block computes before anything that could stop it.
type Work = IndexMap<Class, Value, FxBuildHasher>;

/// How many operations are looked through to see whether an operand is at hand.
const MAX_OPERAND_SIZE: usize = 256;

/// Gives whether anything moved.
pub fn hoist(function: &mut Function, globals: &mut Globals) -> bool {
    if !function.blocks.iter().any(|block| matches!(block.merge, Some(Merge::Selection(_)))) {
        return false;
    }
    let (cfg, ready) = (Cfg::of(function), Readiness::of(function));
    let is_closed = closed_constructs(function, &cfg);
    let (work, insts) = find_work(function, globals, &cfg);
    let mut hoister =
        Hoister { editor: Editor::new(function, globals), ready, work, insts, homes: FxHashMap::default() };
    // Backwards, so that what has left an inner branch can leave the outer one too.
    for header in hoister.editor.function.block_ids().rev() {
        let Some(Merge::Selection(end)) = hoister.editor.function[header].merge else { continue };
        let mut arms = hoister.editor.function[header].terminator.successors();
        arms.sort_unstable();
        arms.dedup();
        let is_own = |&arm: &BlockId| arm == end || cfg.predecessors(arm) == [header];
        if arms.len() > 1 && arms.iter().all(is_own) {
            hoister.hoist(header, &arms, end, is_closed[header.index()]);
        }
    }
    hoister.editor.finish()
}

/// By header, whether every path through its construct reaches the merge block.
pub(super) fn closed_constructs(function: &Function, cfg: &Cfg) -> Vec<bool> {
    let structure = Structure::of(function);
    // By header, the last block that its construct can go on to. Ending or looping counts as beyond all.
    let mut furthest = vec![0; function.blocks.len()];
    let mut is_closed = vec![false; function.blocks.len()];
    for block in function.block_ids().rev().filter(|&block| cfg.rank(block).is_some()) {
        let code = &function[block];
        let targets = code.terminator.successors().into_iter().map(|it| if it <= block { u32::MAX } else { it.0 });
        let may_stop = code.insts.iter().any(has_unknown_effect);
        let own = targets.max().unwrap_or(u32::MAX).max(furthest[block.index()]);
        is_closed[block.index()] = code.merge_block().is_some_and(|end| own <= end.0);
        if let Some(header) = structure.header(block) {
            furthest[header.index()] = furthest[header.index()].max(if may_stop { u32::MAX } else { own });
        }
    }
    is_closed
}

/// All that makes two values equal, with classes for operands.
#[derive(PartialEq, Eq, Hash)]
enum Spelling {
    Node(Node),
    /// The last field counts the writes that the instruction may see.
    Inst(Action, u32, Option<TypeId>, bool, Vec<Class>, usize),
}

/// Each block's work, and the instruction behind each result.
fn find_work(function: &Function, globals: &Globals, cfg: &Cfg) -> (Vec<Work>, FxHashMap<Value, Inst>) {
    let mut classifier =
        Classifier { function, classes: vec![None; function.graph.len()], known: FxHashMap::default() };
    let (mut work, mut insts) = (vec![Work::default(); function.blocks.len()], FxHashMap::default());
    let mut guarded: FxHashMap<BlockId, Vec<Value>> = FxHashMap::default();
    for value in function.graph.reachable(function.roots()) {
        function.graph[value].guard().into_iter().for_each(|guard| guarded.entry(guard).or_default().push(value));
    }
    let pointers = Pointers::of(function);
    // By block, the state of memory at its end.
    let (mut states, mut last_state) = (vec![0; function.blocks.len()], 0);
    for (id, block) in function.numbered_blocks() {
        let mut before = cfg.predecessors(id).iter().map(|from| (*from < id).then(|| states[from.index()]));
        let mut state = before.next().flatten().filter(|&first| before.all(|other| other == Some(first)));
        let mut may_have_stopped = false;
        for inst in &block.insts {
            let now = *state.get_or_insert_with(|| {
                last_state += 1;
                last_state
            });
            if !inst.removable && !matches!(inst.kind, InstKind::Free | InstKind::StoreOutput) {
                state = None;
            }
            may_have_stopped |= has_unknown_effect(inst);
            let leaf = inst.result.and_then(|result| Some((result, function.leaf(result)?)));
            // The index of a descriptor may be uniform only within its arm.
            let is_movable = inst.removable
                && matches!(inst.reads, None | Some(Memory::BUFFERS | Memory::WORKGROUP))
                && descriptor_index(inst, function, globals, &pointers).is_none_or(|index| is_uniform(function, index));
            if let Some((result, leaf)) = leaf.filter(|(_, leaf)| is_movable && !leaf.decorated && !leaf.feeds_position)
            {
                let operands = inst.args.iter().map(|&arg| classifier.class(arg)).collect();
                let seen = if inst.reads.is_some() { now } else { 0 };
                let class = classifier
                    .define(result, Spelling::Inst(inst.action, inst.tag, leaf.data, leaf.relaxed, operands, seen));
                if !may_have_stopped {
                    work[id.index()].entry(class).or_insert(result);
                    insts.insert(result, inst.clone());
                }
            }
        }
        states[id.index()] = state.unwrap_or_else(|| {
            last_state += 1;
            last_state
        });
        for &value in guarded.get(&id).into_iter().flatten().filter(|_| !may_have_stopped) {
            work[id.index()].entry(classifier.class(value)).or_insert(value);
        }
    }
    (work, insts)
}

struct Classifier<'a> {
    function: &'a Function,
    classes: Vec<Option<Class>>,
    known: FxHashMap<Spelling, Class>,
}

impl Classifier<'_> {
    /// A class is the index of its first value.
    fn define(&mut self, value: Value, spelling: Spelling) -> Class {
        let class = *self.known.entry(spelling).or_insert(usize::from(value) as Class);
        *self.classes[usize::from(value)].insert(class)
    }

    fn class(&mut self, root: Value) -> Class {
        let mut pending = vec![root];
        while let Some(&value) = pending.last() {
            let node = self.function.graph[value];
            if self.classes[usize::from(value)].is_some() {
                pending.pop();
            } else if let Some(&missing) = node.args().iter().find(|&&arg| self.classes[usize::from(arg)].is_none()) {
                pending.push(missing);
            } else {
                let mut node = node.map(|arg| Value::from(self.classes[usize::from(arg)].unwrap_or(0) as usize));
                node.imm = if node.guard().is_some() { 0 } else { node.imm };
                self.define(value, Spelling::Node(node));
            }
        }
        self.classes[usize::from(root)].unwrap_or(0)
    }
}

struct Hoister<'a> {
    editor: Editor<'a>,
    ready: Readiness,
    work: Vec<Work>,
    insts: FxHashMap<Value, Inst>,
    /// The block of each result that has been hoisted.
    homes: FxHashMap<Value, BlockId>,
}

impl Hoister<'_> {
    /// Unless the construct `is_closed`, what follows it counts only for the arm that goes straight there.
    fn hoist(&mut self, header: BlockId, arms: &[BlockId], end: BlockId, is_closed: bool) {
        let candidates = arms.iter().filter(|&&arm| arm != end).flat_map(|arm| self.work[arm.index()].clone());
        let mut seen = FxHashSet::default();
        let mut candidates: Vec<(Class, Value)> = candidates.filter(|&(class, _)| seen.insert(class)).collect();
        // An instruction and a guarded operation can each need the other, so what is not ready gets a second turn.
        for _ in 0..2 {
            candidates.retain(|&(class, value)| {
                if self.work[header.index()].contains_key(&class) || self.editor.replacement(value) != value {
                    return false;
                }
                let twin = |block: BlockId| self.work[block.index()].get(&class).copied();
                let after = twin(end).filter(|_| is_closed);
                let is_everywhere = after.is_some() || arms.iter().all(|&arm| arm != end && twin(arm).is_some());
                if !is_everywhere {
                    return false;
                }
                let twins: Vec<Value> =
                    arms.iter().filter(|&&arm| arm != end).filter_map(|&arm| twin(arm)).chain(after).collect();
                let Some(hoisted) = self.copy_to(header, value) else { return true };
                twins.into_iter().for_each(|twin| self.editor.replace(twin, hoisted));
                self.homes.insert(hoisted, header);
                // Work at the end of a block is at its start too, unless something there could stop it.
                if !self.editor.function[header].insts.iter().any(has_unknown_effect) {
                    self.work[header.index()].insert(class, hoisted);
                }
                false
            });
            candidates.retain(|&(_, value)| self.editor.replacement(value) == value);
        }
    }

    /// A copy of a result or a guarded operation at the end of `header`, if its operands are at hand there.
    fn copy_to(&mut self, header: BlockId, value: Value) -> Option<Value> {
        let node = self.editor.function.graph[value];
        let inst = self.insts.get(&value).cloned();
        let operands = inst.as_ref().map_or(node.args(), |inst| &inst.args);
        (self.editor.replacement(value) == value && self.are_at_hand(operands, header)).then_some(())?;
        let Some(inst) = inst else {
            let mut node = node;
            node.imm = Node::guarded_by(header);
            return Some(self.editor.function.graph.add(node));
        };
        let result = repeat(&mut self.editor, &inst, header);
        self.insts.insert(result, Inst { result: Some(result), ..inst });
        Some(result)
    }

    fn are_at_hand(&self, operands: &[Value], header: BlockId) -> bool {
        let (mut pending, mut seen) = (operands.to_vec(), FxHashSet::default());
        while let Some(value) = pending.pop() {
            let value = self.editor.replacement(value);
            let node = &self.editor.function.graph[value];
            match self.homes.get(&value) {
                Some(&home) if home <= header => {}
                _ if !self.ready.is_after(value, header) || !seen.insert(value) => {}
                _ if node.op == Op::Input || node.guard() > Some(header) || seen.len() > MAX_OPERAND_SIZE => {
                    return false;
                }
                _ => pending.extend(node.args()),
            }
        }
        true
    }
}
