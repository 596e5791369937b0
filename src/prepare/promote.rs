//! Keeping variables in values, by the method of Cytron and others.
//!
//! ```text
//! before   store v, a;  if (c) store v, b;  x = load v
//! after    if (c) {};  x = phi(a, b)
//! ```
//!
//! An output keeps its stores, and is loaded only where paths meet. Where one block writes all of it in several
//! stores, one store remains. Needs a tidy body.

use ::spirv::{Op, StorageClass};
use smallvec::SmallVec;

use super::cells::{Cells, Pointer, parts};
use super::{Block, Body, Id, Inst, Marks, Phi, Place, Renaming, Symbols};
use crate::ir::{BlockId, Cfg};

/// The most phi operands and cell accesses that promotion may make. Real shaders need some ten thousand; many
/// variables in deep nests would need their product.
const MAX_WORK: usize = 1 << 22;

/// An instruction has at most 65,535 words, and a phi takes two for each predecessor.
const MAX_PREDECESSORS: usize = 32_000;

pub fn promote(body: &mut Body, cells: &Cells, symbols: &mut Symbols) {
    let cfg = body.cfg();
    let Some(phi_nodes) = place_phis(body, cells, &cfg, symbols) else { return };
    for (block, nodes) in body.blocks.iter_mut().zip(&phi_nodes) {
        let types = nodes.iter().map(|&node| cells.nodes[node].1);
        block.phis.splice(0..0, types.map(|ty| Phi { ty, result: symbols.fresh(ty), incoming: Vec::new() }));
    }
    let mut renamer = Renamer {
        cells,
        symbols,
        values: vec![0; cells.nodes.len()],
        undo: Vec::new(),
        renaming: Renaming::default(),
        insts: Vec::new(),
        place: Place::default(),
        output_stores: Vec::new(),
    };
    renamer.initialize_globals();
    let mut children = vec![SmallVec::<[BlockId; 3]>::new(); body.blocks.len()];
    for block in body.block_ids().skip(1).filter(|&block| cfg.rank(block).is_some()) {
        children[cfg.dominator(block).unwrap_or_default().index()].push(block);
    }
    // Each block, with the length that the undo log had at the end of its dominator.
    let mut pending = vec![(BlockId(0), 0)];
    while let Some((block, undo_length)) = pending.pop() {
        renamer.roll_back(undo_length);
        renamer.rename_block(body, block, &phi_nodes);
        pending.extend(children[block.index()].iter().rev().map(|&child| (child, renamer.undo.len())));
    }
    for edge in body.blocks.iter_mut().flat_map(|block| &mut block.phis).flat_map(|phi| &mut phi.incoming) {
        edge.1 = renamer.renaming.get(edge.1);
    }
    body.blocks.iter_mut().zip(&phi_nodes).for_each(|(block, nodes)| renamer.reload_outputs(block, nodes));
}

/// For each block, the cells that need a phi there; `None` if they are too many.
fn place_phis(body: &Body, cells: &Cells, cfg: &Cfg, symbols: &Symbols) -> Option<Vec<Vec<usize>>> {
    let mut writers = vec![SmallVec::<[BlockId; 2]>::new(); cells.nodes.len()];
    let (mut crosses_blocks, mut work) = (vec![false; cells.nodes.len()], 0);
    for block in body.block_ids() {
        for (inst, pointer) in body[block].insts.iter().filter_map(|inst| Some((inst, cells.accessed(inst)?))) {
            work = Some(work + pointer.nodes(symbols).len()).filter(|&work| work <= MAX_WORK)?;
            for node in pointer.nodes(symbols) {
                let written_here = writers[node].last() == Some(&block);
                crosses_blocks[node] |= !written_here && (inst.op == Op::Load || pointer.is_partial());
                if inst.op != Op::Load && !written_here {
                    writers[node].push(block);
                }
            }
        }
    }
    let frontiers = frontiers(cfg, body.blocks.len());
    let mut phi_nodes = vec![Vec::new(); body.blocks.len()];
    for (node, mut pending) in writers.into_iter().enumerate() {
        let (variable, ty) = cells.nodes[node];
        let home = cells.variables[variable].home;
        while let Some(writer) = pending.pop().filter(|_| crosses_blocks[node] && !symbols.is_aggregate(ty)) {
            for &join in &frontiers[writer.index()] {
                if join != home && cfg.dominates(home, join) && phi_nodes[join.index()].last() != Some(&node) {
                    phi_nodes[join.index()].push(node);
                    pending.push(join);
                    work += Some(cfg.predecessors(join).len()).filter(|&count| count <= MAX_PREDECESSORS)?;
                }
            }
        }
        if work > MAX_WORK {
            return None;
        }
    }
    Some(phi_nodes)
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

struct Renamer<'a> {
    cells: &'a Cells,
    symbols: &'a mut Symbols,
    /// What each cell holds: 0 if it is undefined.
    values: Vec<Id>,
    undo: Vec<(usize, Id)>,
    renaming: Renaming,
    /// The new instructions of the block at hand. A store that a later one replaces loses its operands.
    insts: Vec<Inst>,
    place: Place,
    /// That block's stores to outputs: the cell, the lanes written, and the index in `insts`.
    output_stores: Vec<(usize, u32, usize)>,
}

impl Renamer<'_> {
    fn initialize_globals(&mut self) {
        for variable in &self.cells.variables {
            if let (Some(pointer), &[_, value]) = (self.cells.pointer(variable.id), self.symbols.operands(variable.id))
            {
                self.write_node(pointer.node, value);
            }
        }
        self.undo.clear();
    }

    fn roll_back(&mut self, length: usize) {
        self.undo.drain(length..).rev().for_each(|(node, value)| self.values[node] = value);
    }

    fn rename_block(&mut self, body: &mut Body, block: BlockId, phi_nodes: &[Vec<usize>]) {
        phi_nodes[block.index()].iter().zip(&body[block].phis).for_each(|(&node, phi)| self.set(node, phi.result));
        for mut inst in std::mem::take(&mut body[block].insts) {
            inst.map_ids(|id| self.renaming.get(id));
            self.place = inst.place;
            self.rename(inst);
        }
        self.output_stores.clear();
        self.insts.retain(|inst| inst.op != Op::Store || !inst.args.is_empty());
        body[block].insts = std::mem::take(&mut self.insts);
        body[block].exit.map_ids(|id| self.renaming.get(id));
        for target in body[block].targets.clone() {
            for (&node, phi) in phi_nodes[target.index()].iter().zip(&mut body[target].phis) {
                if phi.incoming.last().is_none_or(|edge| edge.0 != block) {
                    phi.incoming.push((block, self.read_node(node)));
                }
            }
        }
    }

    fn rename(&mut self, inst: Inst) {
        let cells = self.cells;
        let is_local = |id: Id| cells.pointer(id).is_some_and(|pointer| !cells.variables[pointer.variable].is_output);
        match (inst.op, cells.accessed(&inst)) {
            (Op::Variable, Some(pointer)) => match inst.args.get(1) {
                Some(&value) => self.write_node(pointer.node, value),
                None => pointer.nodes(self.symbols).for_each(|node| self.set(node, 0)),
            },
            (Op::Load, Some(pointer)) => {
                let value = self.load(pointer, inst.ty);
                if self.symbols[inst.result].marks.contains(Marks::PINNED) {
                    self.insts.push(Inst::new(Op::CopyObject, inst.ty, inst.result, &[value], &[]).at(self.place));
                } else {
                    self.renaming.insert(inst.result, value);
                }
            }
            (_, Some(pointer)) => {
                self.store(pointer, inst.args[1]);
                if !is_local(inst.args[0]) {
                    self.store_output(pointer, inst);
                }
            }
            // What else names a promoted variable is an access chain or debug information.
            _ if inst.ids().any(is_local) => {}
            _ => {
                if inst.op == Inst::UNKNOWN {
                    self.output_stores.clear();
                }
                self.insts.push(inst);
            }
        }
    }

    fn emit(&mut self, op: Op, ty: Id, ids: &[Id], literals: &[u32]) -> Id {
        let result = self.symbols.fresh(ty);
        self.insts.push(Inst::new(op, ty, result, ids, literals).at(self.place));
        result
    }

    fn set(&mut self, node: usize, value: Id) {
        self.undo.push((node, std::mem::replace(&mut self.values[node], value)));
    }

    /// The nodes of the parts of an aggregate.
    fn children(&self, node: usize) -> SmallVec<[usize; 8]> {
        let (mut children, mut next) = (SmallVec::new(), node + 1);
        for ty in parts(self.cells.nodes[node].1, self.symbols) {
            children.push(next);
            next += usize::from(self.symbols[ty].nodes);
        }
        children
    }

    fn read_node(&mut self, node: usize) -> Id {
        let ty = self.cells.nodes[node].1;
        if self.symbols.is_aggregate(ty) {
            let parts: SmallVec<[Id; 8]> = self.children(node).into_iter().map(|child| self.read_node(child)).collect();
            return self.emit(Op::CompositeConstruct, ty, &parts, &[]);
        }
        if self.values[node] == 0 { self.symbols.undef(ty) } else { self.values[node] }
    }

    fn write_node(&mut self, node: usize, value: Id) {
        self.set(node, value);
        for (child, index) in self.children(node).into_iter().zip(0..) {
            let part = self.emit(Op::CompositeExtract, self.cells.nodes[child].1, &[value], &[index]);
            self.write_node(child, part);
        }
    }

    fn load(&mut self, pointer: &Pointer, ty: Id) -> Id {
        let whole = self.read_node(pointer.node);
        match pointer.lane {
            Some(lane) => self.emit(Op::VectorExtractDynamic, ty, &[whole, self.renaming.get(lane)], &[]),
            None if pointer.is_partial() => self.emit(Op::CompositeExtract, ty, &[whole], &pointer.path),
            None => whole,
        }
    }

    fn store(&mut self, pointer: &Pointer, mut value: Id) {
        if pointer.is_partial() {
            let (ty, old) = (pointer.node_type, self.read_node(pointer.node));
            value = match pointer.lane {
                Some(lane) => self.emit(Op::VectorInsertDynamic, ty, &[old, value, self.renaming.get(lane)], &[]),
                None => self.emit(Op::CompositeInsert, ty, &[value, old], &pointer.path),
            };
        }
        self.write_node(pointer.node, value);
    }

    /// A pointer to a cell of an output, which the source has a pointer to or into.
    fn output_pointer(&mut self, node: usize) -> Id {
        let ((variable, ty), chain) = (self.cells.nodes[node], &self.cells.chains[&node]);
        let variable = self.cells.variables[variable].id;
        if chain.is_empty() {
            return variable;
        }
        let ty = self.symbols.pointer(StorageClass::Output, ty);
        self.emit(Op::AccessChain, ty, &[&[variable], &chain[..]].concat(), &[])
    }

    /// Where paths meet, an output is loaded. The driver makes a phi of its own for it, and would keep both.
    fn reload_outputs(&mut self, block: &mut Block, phi_nodes: &[usize]) {
        let (cells, mut nodes) = (self.cells, phi_nodes.iter());
        let is_output =
            |node: &&usize| cells.variables[cells.nodes[**node].0].is_output && cells.chains.contains_key(node);
        self.place = Place::default();
        block.phis.retain(|phi| {
            let Some(&node) = nodes.next().filter(is_output) else { return true };
            let pointer = self.output_pointer(node);
            self.insts.push(Inst::load(phi.ty, phi.result, pointer));
            false
        });
        block.insts.splice(0..0, self.insts.drain(..));
    }

    fn store_output(&mut self, pointer: &Pointer, mut store: Inst) {
        let ty = self.symbols[pointer.node_type].numeric;
        if self.symbols.is_aggregate(pointer.node_type) || ty.is_matrix() || pointer.lane.is_some() {
            return self.insts.push(store);
        }
        let all = (1 << ty.lanes) - 1;
        let mut lanes = pointer.path.first().map_or(all, |lane| 1 << lane);
        let earlier = self.output_stores.iter().filter(|earlier| earlier.0 == pointer.node);
        let covers_all = earlier.fold(lanes, |lanes, earlier| lanes | earlier.1) == all;
        let is_repeat =
            |earlier: &mut (usize, u32, usize)| earlier.0 == pointer.node && (covers_all || earlier.1 == lanes);
        self.output_stores.extract_if(.., is_repeat).for_each(|(.., index)| self.insts[index].args.clear());
        if covers_all && lanes != all {
            let whole = self.output_pointer(pointer.node);
            (store, lanes) = (Inst::store(whole, self.values[pointer.node]).at(self.place), all);
        }
        self.output_stores.push((pointer.node, lanes, self.insts.len()));
        self.insts.push(store);
    }
}
