//! A SPIR-V function as blocks of instructions, which is the form that the passes here work on.

use ::spirv::Op;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use crate::ir::{BlockId, Cfg, Merge};

/// A SPIR-V id. 0 is none.
pub type Id = u32;

/// The operands of one instruction.
pub type Words = SmallVec<[u32; 5]>;

/// The source position of an instruction. 0 is none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Place {
    /// The offset in the module of the `OpLine` or `DebugLine` that holds there.
    pub line: u32,
    /// The operands of the `DebugScope` that holds there.
    pub scope: Id,
    pub inlined_at: Id,
}

/// One instruction.
#[derive(Clone, Debug)]
pub struct Inst {
    pub op: Op,
    pub ty: Id,
    pub result: Id,
    /// The operands after the result.
    pub args: Words,
    /// One bit for each operand that is an id. The top bit stands for all later operands too.
    pub id_mask: u32,
    pub place: Place,
}

impl Inst {
    /// Stands for an instruction that is not understood. Its operands are all its words, the first too.
    pub const UNKNOWN: Op = Op::Nop;

    /// An instruction whose operands are `ids` and then `literals`.
    pub fn new(op: Op, ty: Id, result: Id, ids: &[Id], literals: &[u32]) -> Self {
        let id_mask = if literals.is_empty() { u32::MAX } else { (1 << ids.len()) - 1 };
        Self { op, ty, result, args: ids.iter().chain(literals).copied().collect(), id_mask, place: Place::default() }
    }

    pub fn load(ty: Id, result: Id, pointer: Id) -> Self {
        Self::new(Op::Load, ty, result, &[pointer], &[])
    }

    pub fn store(pointer: Id, value: Id) -> Self {
        Self::new(Op::Store, 0, 0, &[pointer, value], &[])
    }

    pub fn at(self, place: Place) -> Self {
        Self { place, ..self }
    }

    pub fn is_id(&self, index: usize) -> bool {
        self.id_mask >> index.min(31) & 1 == 1
    }

    pub fn ids(&self) -> impl Iterator<Item = Id> {
        self.args.iter().enumerate().filter(|(index, _)| self.is_id(*index)).map(|(_, &id)| id)
    }

    pub fn map_ids(&mut self, mut replace: impl FnMut(Id) -> Id) {
        for index in 0..self.args.len() {
            if self.is_id(index) {
                self.args[index] = replace(self.args[index]);
            }
        }
    }

    pub fn is_access_chain(&self) -> bool {
        matches!(self.op, Op::AccessChain | Op::InBoundsAccessChain)
    }

    /// Whether a load or a store asks for no more than an alignment or a cache hint.
    pub fn is_plain_access(&self) -> bool {
        let harmless = ::spirv::MemoryAccess::ALIGNED | ::spirv::MemoryAccess::NONTEMPORAL;
        self.args.get(if self.op == Op::Load { 1 } else { 2 }).is_none_or(|flags| flags & !harmless.bits() == 0)
    }

    pub fn is_return(&self) -> bool {
        matches!(self.op, Op::Return | Op::ReturnValue)
    }
}

/// An `OpPhi`.
#[derive(Clone, Debug)]
pub struct Phi {
    pub ty: Id,
    pub result: Id,
    pub incoming: Vec<(BlockId, Id)>,
}

/// A basic block. Labels are not ids here: blocks are named by their index.
#[derive(Clone, Debug)]
pub struct Block {
    pub phis: Vec<Phi>,
    pub insts: Vec<Inst>,
    pub merge: Option<Merge>,
    /// The merge instruction's control mask and its parameters.
    pub hints: Words,
    /// The terminator, without its labels.
    pub exit: Inst,
    /// The terminator's labels, in order: a switch's default comes first.
    pub targets: SmallVec<[BlockId; 2]>,
}

impl Default for Block {
    fn default() -> Self {
        let exit = Inst::new(Op::Unreachable, 0, 0, &[], &[]);
        Self { phis: Vec::new(), insts: Vec::new(), merge: None, hints: smallvec![0], exit, targets: SmallVec::new() }
    }
}

impl Block {
    /// Ends the block with a plain branch.
    pub fn jump(&mut self, target: BlockId) {
        self.exit = Inst::new(Op::Branch, 0, 0, &[], &[]).at(self.exit.place);
        self.targets = smallvec![target];
    }

    /// Takes over the way out of `other`.
    pub fn end_as(&mut self, other: Block) {
        (self.merge, self.hints, self.exit, self.targets) = (other.merge, other.hints, other.exit, other.targets);
    }

    /// The block after the construct that this one heads.
    pub fn merge_block(&self) -> Option<BlockId> {
        self.merge.map(|(Merge::Selection(block) | Merge::Loop { exit: block, .. })| block)
    }

    /// The continue target of the loop that this block heads.
    pub fn latch(&self) -> Option<BlockId> {
        if let Some(Merge::Loop { latch, .. }) = self.merge { Some(latch) } else { None }
    }

    /// The targets, then the continue target, then the merge block.
    pub fn structural_successors(&self) -> impl DoubleEndedIterator<Item = BlockId> {
        self.targets.iter().copied().chain(self.latch()).chain(self.merge_block())
    }

    /// The instructions and the terminator.
    pub fn all_insts(&self) -> impl Iterator<Item = &Inst> {
        self.insts.iter().chain([&self.exit])
    }

    /// Replaces every id that is used.
    pub fn map_ids(&mut self, mut replace: impl FnMut(Id) -> Id) {
        self.phis.iter_mut().flat_map(|phi| &mut phi.incoming).for_each(|edge| edge.1 = replace(edge.1));
        self.insts.iter_mut().chain([&mut self.exit]).for_each(|inst| inst.map_ids(&mut replace));
    }

    /// Replaces the blocks that this one leads to.
    pub fn map_successors(&mut self, replace: impl Fn(BlockId) -> BlockId) {
        self.targets.iter_mut().for_each(|target| *target = replace(*target));
        self.merge = self.merge.map(|merge| match merge {
            Merge::Selection(block) => Merge::Selection(replace(block)),
            Merge::Loop { exit, latch } => Merge::Loop { exit: replace(exit), latch: replace(latch) },
        });
    }

    /// Replaces the blocks that its phis name.
    pub fn map_predecessors(&mut self, replace: impl Fn(BlockId) -> BlockId) {
        self.phis.iter_mut().flat_map(|phi| &mut phi.incoming).for_each(|edge| edge.0 = replace(edge.0));
    }
}

/// A function. One that is only declared has no blocks.
#[derive(Clone, Debug)]
pub struct Body {
    /// The `OpFunction`.
    pub header: Inst,
    pub parameters: Vec<Id>,
    pub blocks: Vec<Block>,
}

impl Body {
    pub fn block_ids(&self) -> impl DoubleEndedIterator<Item = BlockId> + use<> {
        (0..self.blocks.len() as u32).map(BlockId)
    }

    pub fn add_block(&mut self, block: Block) -> BlockId {
        self.blocks.push(block);
        BlockId(self.blocks.len() as u32 - 1)
    }

    pub fn insts(&self) -> impl Iterator<Item = &Inst> {
        self.blocks.iter().flat_map(Block::all_insts)
    }

    /// The ids of the functions that it calls, with repeats.
    pub fn callees(&self) -> impl Iterator<Item = Id> {
        self.insts().filter(|inst| inst.op == Op::FunctionCall).map(|call| call.args[0])
    }

    /// How many instructions it has.
    pub fn size(&self) -> usize {
        self.blocks.iter().map(|block| block.phis.len() + block.insts.len() + 1).sum()
    }

    /// How deep the constructs of a tidy body nest.
    pub fn nesting(&self) -> usize {
        let mut open = Vec::new();
        let depths = self.block_ids().map(|block| {
            while open.pop_if(|end| *end <= block).is_some() {}
            open.extend(self[block].merge_block());
            open.len()
        });
        depths.max().unwrap_or(0)
    }

    /// The control flow as it runs.
    pub fn cfg(&self) -> Cfg {
        Cfg::new(&self.blocks.iter().map(|block| block.targets.to_vec()).collect::<Vec<_>>())
    }

    /// The control flow with an edge from each header to its merge block and continue target. A construct is
    /// what its header dominates here and its merge block does not.
    pub fn structure(&self) -> Cfg {
        Cfg::new(&self.blocks.iter().map(|block| block.structural_successors().collect()).collect::<Vec<_>>())
    }

    /// For each block, those that branch to it, reachable or not.
    pub fn predecessors(&self) -> Vec<SmallVec<[BlockId; 2]>> {
        let mut all = vec![SmallVec::new(); self.blocks.len()];
        for block in self.block_ids() {
            for target in &self[block].targets {
                if all[target.index()].last() != Some(&block) {
                    all[target.index()].push(block);
                }
            }
        }
        all
    }

    /// The block of each result, and its place there: 0 for a phi, and from 1 for instructions.
    pub fn definitions(&self) -> FxHashMap<Id, (BlockId, usize)> {
        let mut definitions = FxHashMap::with_capacity_and_hasher(self.size(), Default::default());
        for id in self.block_ids() {
            definitions.extend(self[id].phis.iter().map(|phi| (phi.result, (id, 0))));
            let results = self[id].insts.iter().zip(1..).filter(|(inst, _)| inst.result != 0);
            definitions.extend(results.map(|(inst, index)| (inst.result, (id, index))));
        }
        definitions
    }
}

impl std::ops::Index<BlockId> for Body {
    type Output = Block;

    fn index(&self, block: BlockId) -> &Block {
        &self.blocks[block.index()]
    }
}

impl std::ops::IndexMut<BlockId> for Body {
    fn index_mut(&mut self, block: BlockId) -> &mut Block {
        &mut self.blocks[block.index()]
    }
}

/// Ids that stand for other ids.
#[derive(Default)]
pub struct Renaming(FxHashMap<Id, Id>);

impl Renaming {
    pub fn insert(&mut self, old: Id, new: Id) {
        self.0.insert(old, new);
    }

    pub fn get(&self, id: Id) -> Id {
        self.0.get(&id).copied().unwrap_or(id)
    }
}
