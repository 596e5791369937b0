//! Keeping variables in values, by the method of Cytron and others.
//!
//! ```text
//! before   store v, a;  if (c) store v, b;  x = load v
//! after    if (c) {};  x = phi(a, b)
//! ```
//!
//! An output is a variable like any other, and is stored once, where the shader returns. Stores that nothing reads
//! go. [`cells`](super::cells) says which parts of a variable take part.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::cells::{Cells, PartId, Touched};
use super::ownership::Ownership;
use crate::analysis::variable_of;
use crate::ir::{
    Action, BlockId, Cfg, Contents, Editor, Exit, Function, Globals, Inst, LineId, Phi, Point, Space, Terminator,
    Value, VariableId, Watch,
};

/// The most phi operands and cell accesses that promotion may make. Real shaders need some ten thousand; many
/// variables in deep nests would need their product.
const MAX_WORK: usize = 1 << 22;

/// A SPIR-V instruction has at most 65,535 words, and a phi takes two for each predecessor.
const MAX_PREDECESSORS: usize = 32_000;

pub fn promote(function: &mut Function, globals: &mut Globals, ownership: &Ownership) -> bool {
    let cells = Cells::find(function, globals, ownership);
    let goes = |inst: &Inst| {
        cells.touched(function, globals, inst).is_some_and(|touched| match inst.action {
            Action::Load => touched.is_exact && cells.is_promoted(touched.part),
            _ => !cells.is_in_memory(touched.part),
        })
    };
    if !function.insts().any(goes) {
        return false;
    }
    let cfg = Cfg::of(function);
    let Some(phi_cells) = place_phis(function, globals, &cells, &cfg) else { return false };
    let mut watches: FxHashMap<VariableId, Vec<Watch>> = FxHashMap::default();
    for watch in function.watches.iter().filter(|watch| watch.is_address) {
        variable_of(function, watch.value)
            .into_iter()
            .for_each(|it| watches.entry(it).or_default().push(watch.clone()));
    }
    let mut editor = Editor::new(function, globals);
    editor.touch();
    for (block, merged) in editor.function.block_ids().zip(&phi_cells) {
        let phi = |&cell: &PartId| Phi { result: editor.leaf(cells.parts[cell].ty), incoming: Vec::new() };
        let phis: Vec<Phi> = merged.iter().map(phi).collect();
        editor.function[block].phis.splice(0..0, phis);
    }
    let outputs = cells.wholes().flat_map(|whole| cells.cells_of(whole, editor.globals));
    let outputs = outputs.filter(|&cell| cells.parts[cell].is_written_output && !cells.is_in_memory(cell)).collect();
    let values = vec![None; cells.parts.len()];
    let mut renamer = Renamer { editor, cells: &cells, outputs, watches, values, undo: Vec::new(), code: Vec::new() };
    renamer.initialize();
    let mut children = vec![SmallVec::<[BlockId; 3]>::new(); phi_cells.len()];
    cfg.order[1..].iter().for_each(|&block| children[cfg.dominator(block).unwrap_or_default().index()].push(block));
    // Each block, with the length that the undo log had at the end of its dominator.
    let mut pending = vec![(BlockId(0), renamer.undo.len())];
    while let Some((block, undo_length)) = pending.pop() {
        renamer.undo.drain(undo_length..).rev().for_each(|(cell, held)| renamer.values[cell] = held);
        renamer.rename_block(block, &phi_cells);
        pending.extend(children[block.index()].iter().rev().map(|&child| (child, renamer.undo.len())));
    }
    renamer.editor.finish()
}

/// For each block, the cells that need a phi there; `None` if they are too many.
fn place_phis(function: &Function, globals: &Globals, cells: &Cells, cfg: &Cfg) -> Option<Vec<Vec<PartId>>> {
    let mut writers = vec![SmallVec::<[BlockId; 2]>::new(); cells.parts.len()];
    let mut crosses_blocks: Vec<bool> = cells.parts.iter().map(|part| part.is_written_output).collect();
    // By variable, the block above all its declarations, outside which it needs no phi.
    let (mut homes, mut work) = (FxHashMap::<VariableId, BlockId>::default(), 0);
    for (id, block) in function.numbered_blocks() {
        for (inst, touched) in block.insts.iter().filter_map(|it| Some((it, cells.touched(function, globals, it)?))) {
            if inst.action == Action::Declare {
                let home = homes.entry(cells.parts[touched.part].variable).or_insert(id);
                *home = cfg.common_dominator(*home, id);
            }
            for cell in cells.cells_of(touched.part, globals) {
                work = Some(work + 1).filter(|&work| work <= MAX_WORK)?;
                let written_here = writers[cell].last() == Some(&id);
                crosses_blocks[cell] |= !written_here && (inst.action == Action::Load || !touched.rest.is_empty());
                if inst.action != Action::Load && !written_here {
                    writers[cell].push(id);
                }
            }
        }
    }
    let frontiers = frontiers(cfg, function.blocks.len());
    let mut phi_cells = vec![Vec::new(); function.blocks.len()];
    for (cell, mut pending) in writers.into_iter().enumerate().filter(|&(cell, _)| crosses_blocks[cell]) {
        let home = homes.get(&cells.parts[cell].variable).copied().unwrap_or_default();
        while let Some(writer) = pending.pop() {
            for &join in &frontiers[writer.index()] {
                if join != home && cfg.dominates(home, join) && phi_cells[join.index()].last() != Some(&cell) {
                    phi_cells[join.index()].push(cell);
                    pending.push(join);
                    work += Some(cfg.predecessors(join).len()).filter(|&count| count <= MAX_PREDECESSORS)?;
                }
            }
        }
        (work <= MAX_WORK).then_some(())?;
    }
    Some(phi_cells)
}

/// The dominance frontier of each block.
fn frontiers(cfg: &Cfg, block_count: usize) -> Vec<SmallVec<[BlockId; 2]>> {
    let mut frontiers = vec![SmallVec::new(); block_count];
    for &join in &cfg.order {
        for &predecessor in cfg.predecessors(join) {
            let mut runner = Some(predecessor);
            while let Some(block) = runner.filter(|_| runner != cfg.dominator(join))
                && frontiers[block.index()].last() != Some(&join)
            {
                frontiers[block.index()].push(join);
                runner = cfg.dominator(block);
            }
        }
    }
    frontiers
}

/// What a cell holds, and the line that stored it.
type Held = Option<(Value, LineId)>;

struct Renamer<'a> {
    editor: Editor<'a>,
    cells: &'a Cells,
    /// The cells to store where the function returns.
    outputs: Vec<PartId>,
    /// What debuggers know each variable by.
    watches: FxHashMap<VariableId, Vec<Watch>>,
    /// By cell; `None` if it is undefined.
    values: Vec<Held>,
    undo: Vec<(PartId, Held)>,
    /// The new instructions of the block at hand.
    code: Vec<Inst>,
}

impl Renamer<'_> {
    fn initialize(&mut self) {
        for whole in self.cells.wholes() {
            if let Some(initializer) = self.editor.globals[self.cells.parts[whole].variable].initializer {
                let value = self.editor.constant(initializer);
                self.write(whole, value, LineId::default());
            }
        }
    }

    fn rename_block(&mut self, block: BlockId, phi_cells: &[Vec<PartId>]) {
        for (index, &cell) in phi_cells[block.index()].iter().enumerate() {
            let result = self.editor.function[block].phis[index].result;
            self.set(cell, Some((result, LineId::default())));
            self.show(cell, result, Point { block, slot: 0 }, None);
        }
        for inst in std::mem::take(&mut self.editor.function[block].insts) {
            let stays = match self.cells.touched(self.editor.function, self.editor.globals, &inst) {
                Some(touched) => self.rename(&inst, &touched),
                None => true,
            };
            self.code.extend(stays.then_some(inst));
        }
        if let Terminator::Exit(Exit::Return, _) = self.editor.function[block].terminator {
            self.store_outputs();
        }
        self.editor.function[block].insts = std::mem::take(&mut self.code);
        for target in self.editor.function[block].terminator.successors() {
            for (index, &cell) in phi_cells[target.index()].iter().enumerate() {
                if self.editor.function[target].phis[index].incoming.last().is_none_or(|edge| edge.0 != block) {
                    let value = self.read(cell, LineId::default());
                    self.editor.function[target].phis[index].incoming.push((block, value));
                }
            }
        }
    }

    /// Whether the instruction stays.
    fn rename(&mut self, inst: &Inst, touched: &Touched<'_>) -> bool {
        let Touched { part, rest, is_exact } = *touched;
        match (inst.action, inst.result) {
            (Action::Load, Some(result)) if is_exact && self.cells.is_promoted(part) => {
                let whole = self.read(part, inst.line);
                let value = self.extract(whole, rest, result, inst.line);
                if self.editor.is_replaceable(result) {
                    self.editor.replace(result, value);
                } else {
                    self.code.push(Inst::new(Action::Copy, vec![value], Some(result), inst.line));
                }
                return false;
            }
            (Action::Load, _) => return true,
            (Action::Store, _) if is_exact && (rest.is_empty() || self.cells.is_promoted(part)) => {
                let mut value = inst.args[0];
                if !rest.is_empty() {
                    let old = self.read(part, inst.line);
                    value = self.insert(old, rest, value, part, inst.line);
                }
                self.write(part, value, inst.line);
                self.show(part, value, inst.anchor.unwrap_or_default(), Some(inst.line));
            }
            (Action::Declare, _) => {
                self.cells.cells_of(part, self.editor.globals).into_iter().for_each(|cell| self.set(cell, None));
            }
            _ => {}
        }
        self.cells.is_in_memory(part)
    }

    fn set(&mut self, cell: PartId, held: Held) {
        self.undo.push((cell, std::mem::replace(&mut self.values[cell], held)));
    }

    fn read(&mut self, part: PartId, line: LineId) -> Value {
        let ty = self.cells.parts[part].ty;
        match (self.values[part], self.editor.globals.types.part_count(ty)) {
            (_, Some(count)) if self.editor.globals.types.is_aggregate(ty) => {
                let parts = (0..count).map(|index| self.read(self.cells.known_child(part, index), line)).collect();
                self.editor.emit(&mut self.code, Action::Construct, parts, ty, line)
            }
            (Some((value, _)), _) => value,
            (None, _) => self.editor.filled(ty, Contents::Undefined),
        }
    }

    fn write(&mut self, part: PartId, value: Value, line: LineId) {
        for cell in self.cells.cells_of(part, self.editor.globals) {
            let mut held = value;
            if cell != part {
                let indices = self.cells.path(cell, Some(part)).into_iter().map(|index| self.editor.index(index));
                let args = [value].into_iter().chain(indices).collect();
                held = self.editor.emit(&mut self.code, Action::Extract, args, self.cells.parts[cell].ty, line);
            }
            self.set(cell, Some((held, line)));
        }
    }

    /// A column or a lane of a cell's value, for a load that gave `result`.
    fn extract(&mut self, whole: Value, indices: &[Value], result: Value, line: LineId) -> Value {
        let path: Option<SmallVec<[u32; 2]>> =
            indices.iter().map(|&it| self.editor.function.constant_index(it)).collect();
        let Some(path) = path else {
            let ty = self.editor.data_type(result);
            return self.editor.emit(&mut self.code, Action::Extract, [&[whole], indices].concat(), ty, line);
        };
        self.editor.function.graph.part(whole, &path)
    }

    fn insert(&mut self, whole: Value, indices: &[Value], new: Value, cell: PartId, line: LineId) -> Value {
        let path: Option<SmallVec<[u32; 2]>> =
            indices.iter().map(|&it| self.editor.function.constant_index(it)).collect();
        let Some(path) = path else {
            let args = [&[new, whole], indices].concat();
            return self.editor.emit(&mut self.code, Action::Insert, args, self.cells.parts[cell].ty, line);
        };
        self.editor.function.graph.with_part(whole, &path, new)
    }

    fn store_outputs(&mut self) {
        for &cell in &self.outputs {
            let Some((value, line)) = self.values[cell] else { continue };
            let variable = self.editor.variable(self.cells.parts[cell].variable);
            let indices = self.cells.path(cell, None).into_iter().map(|index| self.editor.index(index));
            let address: Vec<Value> = [variable].into_iter().chain(indices).collect();
            self.code.push(Inst::store(value, &address, line));
        }
    }

    /// Tells debuggers that a part of a variable, which is no longer in memory, holds `value`.
    fn show(&mut self, part: PartId, value: Value, point: Point, line: Option<LineId>) {
        let variable = self.cells.parts[part].variable;
        let is_gone = !self.cells.is_in_memory(part) && self.editor.globals[variable].space == Space::Function;
        for watch in self.watches.get(&variable).into_iter().flatten().filter(|_| is_gone) {
            // A line of another scope would hide the variable.
            let same_scope =
                |line: &LineId| self.editor.globals.line(*line).call == self.editor.globals.line(watch.line).call;
            let (path, line) = (self.cells.path(part, None), line.filter(same_scope).unwrap_or(watch.line));
            self.editor.function.watches.push(Watch { path, value, is_address: false, point, line, ..*watch });
        }
    }
}
