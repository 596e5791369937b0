//! The backward data-flow walk over a whole shader: through nodes, phis, the branches that choose them,
//! instructions and memory.

use std::cell::OnceCell;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::control;
use crate::ir::{BlockId, Cfg, Definition, Exit, Function, Memory, Shader, Slot, Terminator, Value};

/// Something that data flows through. The number is a function's index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Place {
    Value(usize, Value),
    Slot(usize, Slot),
    /// Whether a block runs.
    Runs(usize, BlockId),
    Memory(Memory),
}

/// A set of reasons for which a walk came to a place. Their meaning is the walker's.
pub(super) type Marks = u32;

/// The places that a walk came to, with their marks.
pub(super) type Reached = IndexMap<Place, Marks, FxBuildHasher>;

/// A shader, with the tables that lead from each place to its sources.
pub(super) struct Flow<'a> {
    pub shader: &'a Shader,
    definitions: Vec<Vec<Definition>>,
    /// For each memory, the operands written to it and the blocks that write them, in program order.
    writers: FxHashMap<Memory, Vec<Place>>,
    control_dependences: Vec<OnceCell<Vec<Vec<BlockId>>>>,
    cfgs: Vec<OnceCell<Cfg>>,
}

impl<'a> Flow<'a> {
    pub fn new(shader: &'a Shader) -> Self {
        let mut writers: FxHashMap<Memory, Vec<Place>> = FxHashMap::default();
        for (index, function) in shader.functions.iter().enumerate() {
            let position_entries = entries_of_position_stores(function);
            for (id, block) in function.numbered_blocks() {
                let mut write = |memory: Memory, operands: usize, slot: &dyn Fn(u32) -> Slot| {
                    let slots = (0..operands as u32).map(|operand| Place::Slot(index, slot(operand)));
                    let entry = position_entries.get(&id).filter(|_| memory == Memory::POSITION).unwrap_or(&id);
                    writers.entry(memory).or_default().extend(slots.chain([Place::Runs(index, *entry)]));
                };
                for (inst, at) in block.insts.iter().zip(0..) {
                    if let Some(memory) = inst.writes {
                        write(memory, inst.args.len(), &|operand| Slot::Inst(id, at, operand));
                    }
                }
                if let Terminator::Exit(Exit::Return, results) = &block.terminator
                    && !results.is_empty()
                {
                    write(Memory::SHARED, results.len(), &|operand| Slot::Terminator(id, operand));
                }
            }
        }
        let definitions = shader.functions.iter().map(|function| function.definitions()).collect();
        Self {
            shader,
            definitions,
            writers,
            control_dependences: vec![OnceCell::new(); shader.functions.len()],
            cfgs: shader.functions.iter().map(|_| OnceCell::new()).collect(),
        }
    }

    /// Where each leaf of a function is defined.
    pub fn definitions(&self, function: usize) -> &[Definition] {
        &self.definitions[function]
    }

    /// Spreads marks from `seeds` to all that flows into them. `pass(place, marks, n, source)` gives the marks
    /// that go on to a place's `n`th source. The places come in an order that follows from the walked code alone.
    pub fn walk(&self, seeds: Vec<(Place, Marks)>, pass: impl Fn(Place, Marks, usize, Place) -> Marks) -> Reached {
        let mut reached = Reached::default();
        let (mut pending, mut sources) = (seeds, Vec::new());
        while let Some((place, marks)) = pending.pop() {
            let known = reached.entry(place).or_default();
            let new = marks & !*known;
            if new != 0 {
                *known |= new;
                self.sources(place, &mut sources);
                let passed =
                    sources.drain(..).enumerate().rev().map(|(n, source)| (source, pass(place, new, n, source)));
                pending.extend(passed.filter(|&(_, marks)| marks != 0));
            }
        }
        reached
    }

    /// Whether a place is part of a branch, an effect or memory, and so cannot be computed a second time.
    pub fn is_unique(&self, place: Place) -> bool {
        match place {
            Place::Value(..) | Place::Slot(_, Slot::Phi(..)) => false,
            Place::Slot(index, Slot::Inst(block, at, _)) => {
                !self.shader.functions[index][block].insts[at as usize].removable
            }
            Place::Slot(_, Slot::Terminator(..)) | Place::Runs(..) | Place::Memory(_) => true,
        }
    }

    /// Adds what flows straight into `place` to `sources`.
    pub fn sources(&self, place: Place, sources: &mut Vec<Place>) {
        match place {
            Place::Memory(memory) => sources.extend(self.writers.get(&memory).into_iter().flatten()),
            Place::Slot(index, slot) => sources.push(Place::Value(index, self.shader.functions[index][slot])),
            Place::Runs(index, block) => {
                let branches =
                    self.control_dependences[index].get_or_init(|| control::dependences(&self.shader.functions[index]));
                branches[block.index()].iter().for_each(|&branch| self.way_out(index, branch, sources));
            }
            Place::Value(index, value) => {
                let function = &self.shader.functions[index];
                match function.leaf_index(value) {
                    Some(leaf) => self.leaf_sources(index, leaf, sources),
                    None => sources.extend(function.graph[value].args().iter().map(|&arg| Place::Value(index, arg))),
                }
            }
        }
    }

    fn leaf_sources(&self, index: usize, leaf: usize, sources: &mut Vec<Place>) {
        let function = &self.shader.functions[index];
        match self.definitions[index][leaf] {
            Definition::Outside => sources.extend(function.leaves[leaf].reads.map(Place::Memory)),
            Definition::Inst(block, at) => {
                let inst = &function[block].insts[at as usize];
                let operands = 0..inst.args.len() as u32;
                sources.extend(operands.map(|operand| Place::Slot(index, Slot::Inst(block, at, operand))));
                sources.extend(inst.reads.map(Place::Memory));
            }
            Definition::Phi(block, at) => {
                let incoming = &function[block].phis[at as usize].incoming;
                let cfg = || self.cfgs[index].get_or_init(|| Cfg::of(function));
                let entries =
                    if incoming.len() > 2 { control::entries_by_outcome(cfg(), incoming) } else { Vec::new() };
                for (&(predecessor, _), edge) in incoming.iter().zip(0_u32..) {
                    sources.push(Place::Slot(index, Slot::Phi(block, at, edge)));
                    match entries.get(edge as usize).copied().flatten() {
                        Some(entry) => sources.push(Place::Runs(index, entry)),
                        None => self.way_out(index, predecessor, sources),
                    }
                }
            }
        }
    }

    /// What decides that a block is left by one edge and not another.
    fn way_out(&self, index: usize, block: BlockId, sources: &mut Vec<Place>) {
        if let Terminator::Branch { .. } | Terminator::Switch { .. } = self.shader.functions[index][block].terminator {
            sources.push(Place::Slot(index, Slot::Terminator(block, 0)));
        }
        sources.push(Place::Runs(index, block));
    }
}

/// A position is stored anew before each return. For each returning block, where the region begins in which all store
/// the same, so that an unrelated early return is no part of the position.
fn entries_of_position_stores(function: &Function) -> FxHashMap<BlockId, BlockId> {
    let stored = |block: BlockId| {
        let stores = function[block].insts.iter().filter(|inst| inst.writes == Some(Memory::POSITION));
        stores.flat_map(|store| store.args.iter().copied()).collect::<Vec<Value>>()
    };
    let returns = function.block_ids().filter(|&block| matches!(function[block].terminator, Terminator::Exit(..)));
    let exits: Vec<_> = returns.map(|block| (block, stored(block))).collect();
    if exits.iter().filter(|exit| !exit.1.is_empty()).count() < 2 {
        return FxHashMap::default();
    }
    let entries = control::entries_by_outcome(&Cfg::of(function), &exits);
    exits.iter().zip(entries).filter_map(|(exit, entry)| Some((exit.0, entry?))).collect()
}
