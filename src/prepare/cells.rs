//! Finding the variables that can live in values, and the cells that they split into.
//!
//! A cell is a scalar, a vector or a matrix. Cells are numbered as the nodes of their variable's type in
//! preorder, so the cells of a member are a range.
//!
//! A variable that is used in a way that values cannot stand for *escapes*, and stays in memory. Of an output, whose
//! stores stay anyway, only the member that is used so does: `gl_ClipDistance[i]` leaves `gl_Position` promoted.

use std::ops::Range;

use ::spirv::{Op, StorageClass};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Body, Id, Inst, Marks, Symbols};
use crate::ir::BlockId;

/// A copy of a whole variable becomes an instruction for each node, so larger ones stay in memory.
const MAX_NODES: u16 = 160;

pub struct Variable {
    pub id: Id,
    /// The block that declares it.
    pub home: BlockId,
    /// Its stores must stay, because it is an output.
    pub is_output: bool,
    nodes: Range<usize>,
}

/// A pointer into a variable.
#[derive(Clone)]
pub struct Pointer {
    pub variable: usize,
    /// The cell or aggregate that it points to, or into.
    pub node: usize,
    pub node_type: Id,
    /// The access chain's indices, as far as that node.
    chain: SmallVec<[Id; 2]>,
    /// The constant column and lane within the cell.
    pub path: SmallVec<[u32; 2]>,
    /// A lane of a vector cell that is not constant.
    pub lane: Option<Id>,
    /// The type that it points to.
    ty: Id,
}

impl Pointer {
    pub fn is_partial(&self) -> bool {
        !self.path.is_empty() || self.lane.is_some()
    }

    pub fn nodes(&self, symbols: &Symbols) -> Range<usize> {
        self.node..self.node + usize::from(symbols[self.node_type].nodes)
    }

    /// Follows one more index of an access chain. `None` if values cannot stand for that.
    fn step(mut self, index_id: Id, symbols: &Symbols) -> Option<Self> {
        let (whole, index) = (self.ty, symbols.index(index_id));
        self.ty = symbols.part(whole, index)?;
        match index {
            Some(index) if index >= symbols.part_count(whole)? => return None,
            Some(index) if symbols.is_aggregate(whole) => {
                let before = (0..index).filter_map(|index| symbols.part(whole, Some(index)));
                self.node += 1 + before.map(|part| usize::from(symbols[part].nodes)).sum::<usize>();
                self.node_type = self.ty;
                self.chain.push(index_id);
            }
            Some(index) => self.path.push(index),
            None if symbols[self.node_type].op == Op::TypeVector => self.lane = Some(index_id),
            None => return None,
        }
        Some(self)
    }
}

/// The promotable variables of a function.
#[derive(Default)]
pub struct Cells {
    pub variables: Vec<Variable>,
    /// For each node, its variable and its type.
    pub nodes: Vec<(usize, Id)>,
    /// For each node, whether it escapes.
    escaped: Vec<bool>,
    pointers: FxHashMap<Id, Pointer>,
    /// For each node that the function points to, the indices that lead there.
    pub chains: FxHashMap<usize, SmallVec<[Id; 2]>>,
}

impl Cells {
    /// `owns` says of a `Private` or `Output` variable whether nothing but this function can touch it.
    pub fn find(body: &Body, symbols: &Symbols, owns: &dyn Fn(Id) -> bool) -> Self {
        let mut cells = Self::default();
        for block in body.block_ids() {
            for inst in body[block].all_insts() {
                for id in inst.ids().filter(|&id| symbols[id].op == Op::Variable && symbols[id].offset != 0) {
                    if !cells.pointers.contains_key(&id) && owns(id) {
                        cells.declare(id, BlockId(0), symbols);
                    }
                }
                cells.visit(inst, block, symbols);
            }
        }
        for edge in body.blocks.iter().flat_map(|block| &block.phis).flat_map(|phi| &phi.incoming) {
            cells.escape(edge.1, symbols);
        }
        if cells.has_escapes() {
            cells.drop_escaped(body, symbols);
        }
        cells
    }

    /// Whether there is anything to promote, outputs aside.
    pub fn has_locals(&self) -> bool {
        self.variables.iter().any(|variable| !variable.is_output && !self.escaped[variable.nodes.start])
    }

    /// Whether something cannot be promoted.
    pub fn has_escapes(&self) -> bool {
        self.escaped.contains(&true)
    }

    pub fn pointer(&self, id: Id) -> Option<&Pointer> {
        self.pointers.get(&id)
    }

    /// What a load, a store or a declaration touches.
    pub fn accessed(&self, inst: &Inst) -> Option<&Pointer> {
        match inst.op {
            Op::Load | Op::Store => self.pointer(inst.args[0]),
            Op::Variable => self.pointer(inst.result),
            _ => None,
        }
    }

    fn declare(&mut self, id: Id, home: BlockId, symbols: &Symbols) {
        let Some((class, ty)) = symbols.pointee(id) else { return };
        let is_volatile = (symbols[id].marks | symbols[ty].marks).contains(Marks::VOLATILE);
        if is_volatile || !(1..=MAX_NODES).contains(&symbols[ty].nodes) {
            return;
        }
        let (variable, node) = (self.variables.len(), self.nodes.len());
        let nodes = node..node + usize::from(symbols[ty].nodes);
        self.escaped.resize(nodes.end, false);
        self.variables.push(Variable { id, home, is_output: class == StorageClass::Output, nodes });
        let (chain, path) = Default::default();
        self.add_pointer(id, Pointer { variable, node, node_type: ty, chain, path, lane: None, ty });
        self.add_nodes(variable, ty, symbols);
    }

    fn add_pointer(&mut self, id: Id, pointer: Pointer) {
        self.chains.entry(pointer.node).or_insert_with(|| pointer.chain.clone());
        self.pointers.insert(id, pointer);
    }

    fn add_nodes(&mut self, variable: usize, ty: Id, symbols: &Symbols) {
        self.nodes.push((variable, ty));
        parts(ty, symbols).into_iter().for_each(|part| self.add_nodes(variable, part, symbols));
    }

    fn visit(&mut self, inst: &Inst, block: BlockId, symbols: &Symbols) {
        let base = inst.args.first().and_then(|id| self.pointers.get(id));
        let understood = match inst.op {
            Op::Variable => {
                self.declare(inst.result, block, symbols);
                false
            }
            Op::Load => inst.is_plain_access() && base.is_some_and(|base| base.ty == inst.ty),
            Op::Store => inst.is_plain_access() && base.is_some_and(|base| base.ty == symbols[inst.args[1]].ty),
            Op::AccessChain | Op::InBoundsAccessChain | Op::CopyObject => {
                if let Some(base) = base {
                    self.follow_chain(base.clone(), inst, symbols);
                }
                true
            }
            _ if symbols.extended(inst, Marks::DEBUG_INFO).is_some() => return,
            _ => false,
        };
        inst.ids().skip(understood.into()).for_each(|id| self.escape(id, symbols));
    }

    fn follow_chain(&mut self, mut pointer: Pointer, chain: &Inst, symbols: &Symbols) {
        for &index in &chain.args[1..] {
            let (variable, nodes) = (pointer.variable, pointer.nodes(symbols));
            match pointer.step(index, symbols) {
                Some(next) => pointer = next,
                None => return self.escape_nodes(variable, nodes),
            }
        }
        self.add_pointer(chain.result, pointer);
    }

    fn escape(&mut self, id: Id, symbols: &Symbols) {
        if let Some(pointer) = self.pointers.get(&id) {
            self.escape_nodes(pointer.variable, pointer.nodes(symbols));
        }
    }

    fn escape_nodes(&mut self, variable: usize, nodes: Range<usize>) {
        let variable = &self.variables[variable];
        self.escaped[if variable.is_output { nodes } else { variable.nodes.clone() }].fill(true);
    }

    fn holds_escaped(&self, pointer: &Pointer, symbols: &Symbols) -> bool {
        self.escaped[pointer.nodes(symbols)].contains(&true)
    }

    /// Forgets the pointers to what escapes. All that is loaded, stored or initialized together with it escapes too.
    fn drop_escaped(&mut self, body: &Body, symbols: &Symbols) {
        let accessed = body.insts().filter(|inst| matches!(inst.op, Op::Load | Op::Store)).map(|inst| inst.args[0]);
        let initialized =
            self.variables.iter().map(|variable| variable.id).filter(|&id| symbols.operands(id).len() > 1);
        let is_mixed = |&id: &Id| self.pointer(id).is_some_and(|pointer| self.holds_escaped(pointer, symbols));
        let mixed: Vec<Id> = accessed.chain(initialized).filter(is_mixed).collect();
        mixed.into_iter().for_each(|id| self.escape(id, symbols));
        let mut pointers = std::mem::take(&mut self.pointers);
        pointers.retain(|_, pointer| !self.holds_escaped(pointer, symbols));
        self.pointers = pointers;
    }
}

/// The types of the members or elements of an aggregate; none for a cell.
pub fn parts(ty: Id, symbols: &Symbols) -> SmallVec<[Id; 8]> {
    let count = if symbols.is_aggregate(ty) { symbols.part_count(ty).unwrap_or(0) } else { 0 };
    (0..count).filter_map(|index| symbols.part(ty, Some(index))).collect()
}
