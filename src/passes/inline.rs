//! Replacing calls by the code that they call.
//!
//! ```text
//! before   y = f(x)        f(a): return a * a
//! after    y = x * x
//! ```
//!
//! A callee first gets one return. Each copy has variables of its own, whose declarations say that each call starts
//! them afresh. Functions that nothing calls any more go.

use rustc_hash::FxHashMap;

use super::growth::too_often_called;
use super::merge_returns::merge_returns;
use crate::ir::{
    Action, Block, BlockId, Builder, Editor, Exit, Function, Global, Globals, Inst, LineId, Linkage, Node, Op, Origin,
    Point, Space, Structure, Terminator, Value, Watch,
};

/// A function with more instructions than this, its own inlined calls included, stays a call. The verdict
/// depends on the callee alone, so two shaders that share a function treat it alike.
pub const MAX_INLINED_SIZE: usize = 30_000;

/// How many instructions inlining may copy in one module. The largest real shaders copy a tenth of this.
const MAX_GROWTH: usize = 1_000_000;

/// SPIR-V lets constructs nest 1,023 deep, and later passes may add a few levels.
const MAX_DEPTH: usize = 1000;

/// A function that can be inlined.
struct Callee {
    function: Function,
    structure: Structure,
    /// Whether it, or what it calls, can end other than by returning. A loop's increment must not.
    may_abort: bool,
}

/// `functions` has callees before callers. Unless `inlines`, only dead code goes.
pub fn inline(functions: &mut Vec<Function>, globals: &mut Globals, inlines: bool) {
    let callees =
        if inlines && !globals.has_unknown_code { inlinable(functions, globals) } else { FxHashMap::default() };
    let mut still_called = rustc_hash::FxHashSet::default();
    let mut budget = MAX_GROWTH;
    for mut function in std::mem::take(functions).into_iter().rev() {
        if function.linkage != Linkage::Internal || still_called.contains(&function.tag) {
            expand_calls(&mut function, globals, &callees, &mut budget);
            still_called.extend(called(&function));
            functions.push(function);
        }
    }
    functions.reverse();
}

fn called(function: &Function) -> impl Iterator<Item = u32> {
    function.insts().filter_map(|inst| if let Action::Call(tag) = inst.action { Some(tag) } else { None })
}

/// About how many instructions its source had.
fn size(function: &Function) -> usize {
    let skeleton: usize = function.blocks.iter().map(|block| block.phis.len() + block.insts.len() + 1).sum();
    skeleton + function.graph.len() - function.leaves.len()
}

fn inlinable(functions: &[Function], globals: &mut Globals) -> FxHashMap<u32, Callee> {
    let index_of: FxHashMap<u32, usize> = functions.iter().map(|function| function.tag).zip(0..).collect();
    let calls: Vec<Vec<usize>> =
        functions.iter().map(|it| called(it).filter_map(|tag| index_of.get(&tag).copied()).collect()).collect();
    let mut sizes: Vec<u64> = functions.iter().map(|function| size(function) as u64).collect();
    // A position must come out the same whatever else calls the functions that compute it.
    let kept = if globals.has_position() { vec![false; sizes.len()] } else { too_often_called(&calls, &sizes) };
    let mut is_called = vec![false; functions.len()];
    calls.iter().flatten().for_each(|&callee| is_called[callee] = true);
    let mut callees: FxHashMap<u32, Callee> = FxHashMap::default();
    for (index, function) in functions.iter().enumerate() {
        let inlined = || calls[index].iter().filter_map(|&it| Some((it, callees.get(&functions[it].tag)?)));
        sizes[index] = inlined().fold(sizes[index], |size, (callee, _)| size.saturating_add(sizes[callee]));
        let may_abort = inlined().any(|(_, callee)| callee.may_abort);
        if !is_called[index] || kept[index] || function.stays_a_call || sizes[index] > MAX_INLINED_SIZE as u64 {
            continue;
        }
        let mut function = function.clone();
        if merge_returns(&mut function, globals) {
            let structure = Structure::of(&function);
            let aborts =
                |block: &Block| matches!(block.terminator, Terminator::Exit(Exit::Kill | Exit::Unreachable, _));
            let runs = crate::ir::Cfg::of(&function).order;
            let may_abort = may_abort || runs.iter().any(|&block| aborts(&function[block]));
            callees.insert(function.tag, Callee { function, structure, may_abort });
        }
    }
    callees
}

/// Where a block stands among the constructs of its function.
#[derive(Clone, Copy)]
struct Nesting {
    depth: usize,
    is_continuing: bool,
}

/// Inlines from the top down, so that each instruction is copied once.
fn expand_calls(function: &mut Function, globals: &mut Globals, callees: &FxHashMap<u32, Callee>, budget: &mut usize) {
    let structure = Structure::of(function);
    let nesting = |id| Nesting { depth: structure.depth_of(id), is_continuing: structure.is_continuing(id) };
    let mut pending: Vec<(BlockId, Nesting)> = structure.order.iter().rev().map(|&id| (id, nesting(id))).collect();
    let mut editor = Editor::new(function, globals);
    // The reader leaves dead code, and blocks in the order of the file.
    editor.touch();
    while let Some((block, nesting)) = pending.pop() {
        let mut at = block;
        // The block's way out is set aside, and goes to its last part.
        let mut exit = None;
        for inst in std::mem::take(&mut editor.function[block].insts) {
            let callee = if let Action::Call(tag) = inst.action { callees.get(&tag) } else { None };
            let fits = |it: &&Callee| {
                *budget > 0
                    && !(nesting.is_continuing && it.may_abort)
                    && nesting.depth + it.structure.depth() < MAX_DEPTH
            };
            let Some(callee) = callee.filter(fits) else {
                editor.function[at].insts.push(inst);
                continue;
            };
            *budget = budget.saturating_sub(size(&callee.function));
            exit.get_or_insert_with(|| {
                let aside = editor.function.add_block(Block::default());
                editor.move_exit(block, aside);
                aside
            });
            let first = editor.function.blocks.len() as u32;
            at = splice(&mut editor, at, &inst, &callee.function);
            pending.extend(callee.structure.order.iter().rev().map(|&id| {
                let is_continuing = nesting.is_continuing || callee.structure.is_continuing(id);
                (BlockId(first + id.0), Nesting { depth: nesting.depth + callee.structure.depth_of(id), is_continuing })
            }));
        }
        exit.into_iter().for_each(|aside| editor.move_exit(aside, at));
    }
    editor.finish();
}

/// Makes the block `at` go on to a copy of `callee`, and gives the block in which the caller goes on after that.
fn splice(editor: &mut Editor<'_>, at: BlockId, call: &Inst, callee: &Function) -> BlockId {
    let first = editor.function.blocks.len() as u32;
    let renumber = |old: BlockId| BlockId(first + old.0);
    let after = renumber(BlockId(callee.blocks.len() as u32));
    let mut lines = FxHashMap::<LineId, LineId>::default();
    let mut line = |globals: &mut Globals, old: LineId| match old == LineId::default() {
        true => old,
        false => *lines.entry(old).or_insert_with(|| globals.inlined_at(old, call.line)),
    };
    let mut copies: Vec<Value> = Vec::with_capacity(callee.graph.len());
    for value in (0..callee.graph.len()).map(Value::from) {
        let mut node = callee.graph[value].map(|arg| copies[usize::from(arg)]);
        node.imm = node.guard().map_or(node.imm, |guard| Node::guarded_by(renumber(guard)));
        copies.push(match node.op {
            Op::Input => copy_leaf(editor, callee, value, call),
            Op::Undef => editor.function.graph.undef(node.ty),
            _ => editor.function.graph.add(node),
        });
        if let Some(origin) = callee.origin(value) {
            let origin = Origin { block: renumber(origin.block), line: line(editor.globals, origin.line), ..origin };
            editor.function.set_origin(copies[usize::from(value)], origin);
        }
    }
    let copy = |value: Value| copies[usize::from(value)];
    let mut rest = Block { insts: call.anchor.map(Editor::marker).into_iter().collect(), ..Block::unreachable() };
    for (id, block) in callee.numbered_blocks() {
        let mut block = block.clone();
        block.map_values(copy);
        block.map_successors(renumber);
        block.map_predecessors(renumber);
        block.line = line(editor.globals, block.line);
        for (inst, slot) in block.insts.iter_mut().zip(1..) {
            (inst.line, inst.anchor) = (line(editor.globals, inst.line), Some(Point { block: renumber(id), slot }));
        }
        if let Terminator::Exit(Exit::Return, results) = &block.terminator {
            match call.result.zip(results.first().copied()) {
                Some((old, new)) if editor.is_replaceable(old) => editor.replace(old, new),
                Some((old, new)) => rest.insts.insert(0, Inst::new(Action::Copy, vec![new], Some(old), call.line)),
                None => {}
            }
            block.terminator = Terminator::Jump(after);
        }
        editor.function.add_block(block);
    }
    for watch in &callee.watches {
        let (point, line) =
            (Point { block: renumber(watch.point.block), ..watch.point }, line(editor.globals, watch.line));
        editor.function.watches.push(Watch { value: copy(watch.value), point, line, ..watch.clone() });
    }
    editor.function[at].terminator = Terminator::Jump(renumber(BlockId(0)));
    editor.function.add_block(rest)
}

fn copy_leaf(editor: &mut Editor<'_>, callee: &Function, value: Value, call: &Inst) -> Value {
    let (ty, leaf) = (callee.graph.ty(value), callee.leaf(value).expect("an input is a leaf"));
    match leaf.global {
        Some(Global::Variable(local)) if editor.globals[local].space == Space::Function => {
            let variable = editor.globals.add_variable(editor.globals[local].clone());
            editor.global_with(Global::Variable(variable), || (ty, leaf.clone()))
        }
        Some(global) => editor.global_with(global, || (ty, leaf.clone())),
        None => match callee.parameters.iter().position(|&parameter| parameter == value) {
            Some(index) => call.args[index],
            None => editor.function.add_leaf(ty, leaf.clone()),
        },
    }
}
