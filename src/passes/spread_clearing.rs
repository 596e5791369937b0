//! Letting a whole workgroup clear its memory, where one invocation did.
//!
//! ```text
//! before   if (id == 0) tile = zeros;  barrier()        in a workgroup of 64, for 100 elements
//! after    tile[id] = 0;  if (id < 36) tile[id + 64] = 0;  barrier()
//! ```
//!
//! WGSL promises that workgroup memory starts as zero, and naga writes that code in each such shader. A driver turns
//! it into one store for each element.

use indexmap::IndexMap;
use spirv::{MemorySemantics, Scope};

use super::known_memory::has_unknown_effect;
use crate::analysis::{Path, variable_of};
use crate::ir::{
    Action, Block, BlockId, Builder, BuiltIn, Cfg, Contents, DataType, Definition, Editor, Function, Global, Globals,
    Inst, LineId, Linkage, Memory, Merge, Mode, Op, Space, Structure, Terminator, Type, TypeId, Value,
};

/// Fewer scalars than this are cleared as quickly by one invocation.
const LEAST_SCALARS: u32 = 8;
/// The most stores that one invocation gets for one array.
const MAX_ROUNDS: u32 = 128;

/// Gives whether anything was spread.
pub fn spread_clearing(function: &mut Function, globals: &mut Globals) -> bool {
    let Linkage::Entry { workgroup_size: Some(size), .. } = function.linkage else { return false };
    let Some(count) = size.into_iter().try_fold(1, u32::checked_mul).filter(|&count| count > 1) else { return false };
    let clears = |inst: &Inst| {
        inst.action == Action::Store
            && is_zero(function, globals, inst.args[0])
            && is_workgroup(function, globals, inst)
    };
    if !function.insts().any(clears) {
        return false;
    }
    let (cfg, structure, definitions) = (Cfg::of(function), Structure::of(function), function.definitions());
    // Any earlier access would race with the other invocations' share of the clear.
    let may_access =
        |inst: &Inst| [inst.reads, inst.writes].contains(&Some(Memory::WORKGROUP)) || has_unknown_effect(inst);
    let untouched = function.block_ids().take_while(|&block| {
        // One that has returned would not clear its share.
        !function[block].insts.iter().any(may_access) && !matches!(function[block].terminator, Terminator::Exit(..))
    });
    let found = untouched.filter(|&header| structure.header(header).is_none()).filter_map(|header| {
        let Block { merge: Some(Merge::Selection(end)), terminator: Terminator::Branch { condition, targets }, .. } =
            function[header]
        else {
            return None;
        };
        let goes_to_end = |block: BlockId| function[block].terminator.successors() == [end];
        let is_idle = |block: BlockId| block == end || (function[block].insts.is_empty() && goes_to_end(block));
        let side = (0..2).find(|&side| !is_idle(targets[side]) && is_idle(targets[1 - side]))?;
        let (arm, holds) = (targets[side], side == 0);
        let first_access = function[end].insts.iter().find(|inst| !inst.removable || inst.reads.is_some());
        let waits = first_access.is_some_and(|inst| is_workgroup_barrier(function, inst));
        let only_clears =
            goes_to_end(arm) && cfg.predecessors(arm) == [header] && function[arm].insts.iter().all(clears);
        (waits && only_clears).then_some(())?;
        let tester = Tester { function, globals, definitions: &definitions, size };
        Some((header, arm, tester.first_invocation(condition, holds)?))
    });
    let found: Vec<_> = found.collect();
    let mut editor = Editor::new(function, globals);
    for (header, arm, (id, is_index)) in found {
        let graph = &mut editor.function.graph;
        let index = if is_index { id } else { linear_index(graph, id, size) };
        let mut spreader = Spreader { editor: &mut editor, at: header, index, count };
        spreader.spread(header, arm);
    }
    editor.finish()
}

/// Whether an instruction waits for the whole workgroup, and shows each invocation the others' writes to its memory.
fn is_workgroup_barrier(function: &Function, inst: &Inst) -> bool {
    let operand = |at: usize| inst.args.get(at).and_then(|&arg| function.constant_index(arg));
    inst.name == "ControlBarrier"
        && operand(0) == Some(Scope::Workgroup as u32)
        && operand(2).is_some_and(|semantics| semantics & MemorySemantics::WORKGROUP_MEMORY.bits() != 0)
}

fn is_workgroup(function: &Function, globals: &Globals, store: &Inst) -> bool {
    let is_fixed = store.tag == 0 && store.args[2..].iter().all(|&index| function.constant_index(index).is_some());
    is_fixed && variable_of(function, store.args[1]).is_some_and(|variable| globals[variable].space == Space::Workgroup)
}

fn is_zero(function: &Function, globals: &Globals, value: Value) -> bool {
    match function.leaf(value).and_then(|leaf| leaf.global) {
        Some(Global::Constant(id)) => match &globals[id].contents {
            Contents::Scalars(scalars) => scalars.iter().all(|scalar| scalar.bits == 0),
            contents => *contents == Contents::Zero,
        },
        _ => function.graph.constants(value).is_some_and(|lanes| lanes.iter().all(|lane| lane.bits == 0)),
    }
}

fn linear_index(graph: &mut crate::ir::Graph, id: Value, size: [u32; 3]) -> Value {
    let lanes =
        (0..3).rev().filter(|&lane| size[usize::from(lane)] > 1).map(|lane: u8| (lane, size[usize::from(lane)]));
    let zero = graph.constant(crate::ir::Scalar::new(Type::I32, 0));
    lanes.fold(zero, |outer, (lane, width)| {
        let (lane, width) = (graph.lane(id, lane), graph.constant(crate::ir::Scalar::new(Type::I32, width.into())));
        let scaled = graph.op(Op::Imul, &[outer, width], Mode::FREE);
        graph.op(Op::Iadd, &[scaled, lane], Mode::FREE)
    })
}

struct Tester<'a> {
    function: &'a Function,
    globals: &'a Globals,
    definitions: &'a [Definition],
    size: [u32; 3],
}

impl Tester<'_> {
    /// If a condition has the value `holds` in the first invocation alone: the built-in that it tests, and whether that
    /// is the index and not the vector.
    fn first_invocation(&self, condition: Value, holds: bool) -> Option<(Value, bool)> {
        let (mut pending, mut tested, mut lanes) = (vec![(condition, holds)], None, 0);
        // A test of three lanes has a handful of parts.
        for _ in 0..16 {
            let Some((value, holds)) = pending.pop() else { break };
            let graph = &self.function.graph;
            let (node, picked) = match graph[value].swizzle() {
                Some(lanes) => (graph[graph[value].args()[0]], Some(lanes[0])),
                None => (graph[value], None),
            };
            match (node.op, node.args(), holds) {
                (Op::Inot, &[inner], _) if picked.is_none() => pending.push((inner, !holds)),
                (Op::Iand, &[a, b], true) | (Op::Ior, &[a, b], false) if picked.is_none() => {
                    pending.extend([(a, holds), (b, holds)])
                }
                (Op::Ieq, &[a, b], true) | (Op::Ine, &[a, b], false) => {
                    let other =
                        [(a, b), (b, a)].into_iter().find(|&(zero, _)| is_zero(self.function, self.globals, zero))?.1;
                    let (id, lane) = match graph[other].swizzle() {
                        Some(lanes) => (graph[other].args()[0], *lanes.get(usize::from(picked.unwrap_or(0)))?),
                        None => (other, picked.unwrap_or(0)),
                    };
                    (*tested.get_or_insert(id) == id).then_some(())?;
                    lanes |= 1 << lane;
                }
                _ => return None,
            }
        }
        let id = tested.filter(|&id| pending.is_empty() && self.function.graph.ty(id).bits == 32)?;
        let Definition::Inst(block, index) = self.definitions[self.function.leaf_index(id)?] else { return None };
        let load = Some(&self.function[block].insts[index as usize])
            .filter(|inst| inst.action == Action::Load && inst.args.len() == 1)?;
        match self.globals[variable_of(self.function, load.args[0])?].built_in? {
            BuiltIn::LocalInvocationIndex => Some((id, true)),
            BuiltIn::LocalInvocationId => {
                (0..3).all(|lane| self.size[lane] == 1 || lanes >> lane & 1 == 1).then_some((id, false))
            }
            _ => None,
        }
    }
}

struct Spreader<'a, 'f> {
    editor: &'a mut Editor<'f>,
    /// The block that takes new code.
    at: BlockId,
    /// The invocation's index, and how many there are.
    index: Value,
    count: u32,
}

impl Spreader<'_, '_> {
    fn spread(&mut self, header: BlockId, arm: BlockId) {
        let mut stores = std::mem::take(&mut self.editor.function[arm].insts);
        let line = stores.first().map(|store| store.line).unwrap_or_default();
        let mut cleared: Vec<Path> = stores.iter().map(|store| store.args[1..].into()).collect();
        self.gather_elements(&mut cleared);
        let aside = self.editor.function.add_block(Block::default());
        let (mut rest, mut spread) = (Vec::new(), Vec::new());
        while let Some(address) = cleared.pop() {
            let Some(ty) = self.type_at(&address) else { continue };
            let types = &self.editor.globals.types;
            match (&types[ty], types.part_count(ty), types.scalars(ty)) {
                (DataType::Array { .. }, Some(2..), Some(scalars))
                    if scalars >= LEAST_SCALARS && scalars / self.count <= MAX_ROUNDS * 16 =>
                {
                    spread.push((address, ty))
                }
                (DataType::Struct(_), Some(count), Some(LEAST_SCALARS..)) => {
                    cleared.extend(
                        (0..count)
                            .map(|index| address.iter().copied().chain([self.editor.index(index)]).collect::<Path>()),
                    );
                }
                _ => rest.push((address, ty)),
            }
        }
        if !spread.is_empty() {
            self.editor.move_exit(header, aside);
            spread.into_iter().rev().for_each(|(address, ty)| self.clear_array(&address, ty, line));
            self.editor.move_exit(aside, self.at);
            stores = rest
                .into_iter()
                .rev()
                .map(|(address, ty)| Inst::store(self.editor.filled(ty, Contents::Zero), &address, line))
                .collect();
        }
        self.editor.function[arm].insts = stores;
    }

    fn type_at(&self, address: &[Value]) -> Option<TypeId> {
        let (function, globals) = (&*self.editor.function, &*self.editor.globals);
        let indices = address[1..].iter().map(|&index| function.constant_index(index));
        globals.types.walk(globals[variable_of(function, address[0])?].ty, indices)
    }

    /// Replaces the addresses of all elements of an array by its own.
    fn gather_elements(&self, cleared: &mut Vec<Path>) {
        let mut by_holder: IndexMap<Path, rustc_hash::FxHashSet<u32>> = IndexMap::new();
        for address in cleared.iter().filter(|address| address.len() > 1) {
            let holder = &address[..address.len() - 1];
            let count = self.type_at(holder).and_then(|ty| self.editor.globals.types.part_count(ty));
            let index = self.editor.function.constant_index(address[holder.len()]).filter(|&index| Some(index) < count);
            by_holder.entry(holder.into()).or_default().extend(index);
        }
        let count = |holder: &Path| self.type_at(holder).and_then(|ty| self.editor.globals.types.part_count(ty));
        by_holder.retain(|holder, indices| count(holder) == Some(indices.len() as u32));
        if !by_holder.is_empty() {
            cleared.retain(|address| !by_holder.contains_key(&address[..address.len() - 1]));
            cleared.extend(by_holder.into_keys());
            self.gather_elements(cleared);
        }
    }

    /// Clears an array of arrays as one long array, each invocation taking every `count`th element.
    fn clear_array(&mut self, array: &[Value], mut ty: TypeId, line: LineId) {
        let (types, mut lengths) = (&self.editor.globals.types, Vec::new());
        while let (&DataType::Array { element, .. }, Some(length)) = (&types[ty], types.part_count(ty)) {
            lengths.push(length);
            ty = element;
        }
        let (total, zero): (u32, _) = (lengths.iter().product(), self.editor.filled(ty, Contents::Zero));
        for start in (0..total).step_by(self.count as usize) {
            let mut place = self.with(Op::Iadd, self.index, start);
            let mut indices = Vec::new();
            for &length in lengths[1..].iter().rev() {
                indices.push(self.with(Op::Umod, place, length));
                place = self.with(Op::Udiv, place, length);
            }
            let address: Vec<Value> = array.iter().copied().chain([place]).chain(indices.into_iter().rev()).collect();
            let store = Inst::store(zero, &address, line);
            if total - start >= self.count {
                self.editor.function[self.at].insts.push(store);
                continue;
            }
            let condition = self.with(Op::Ult, self.index, total - start);
            let function = &mut *self.editor.function;
            let end = function.add_block(Block::default());
            let arm = function.add_block(Block { insts: vec![store], ..Block::jumping_to(end) });
            let block = &mut function[std::mem::replace(&mut self.at, end)];
            (block.merge, block.terminator) =
                (Some(Merge::Selection(end)), Terminator::Branch { condition, targets: [arm, end] });
        }
    }

    fn with(&mut self, op: Op, value: Value, number: u32) -> Value {
        let number = self.editor.index(number);
        self.editor.function.graph.op(op, &[value, number], Mode::FREE)
    }
}
