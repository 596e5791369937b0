//! The skeleton: blocks, phis, and the instructions that have an effect or a fixed place.
//!
//! The e-graph replaces the skeleton's operands. Passes change its shape, through an [`Editor`](super::Editor).

use rustc_hash::FxHashMap;

use super::watches::Successors;
use super::{
    Block, BlockId, Builder, Global, Globals, Graph, Inst, LineId, Memory, Node, Op, Order, Type, TypeId, Value, Watch,
};

/// A pipeline stage, as far as cost models tell them apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Stage {
    /// A vertex shader.
    #[default]
    Vertex,
    /// A fragment shader.
    Fragment,
    /// A compute shader.
    Compute,
    /// Any other stage, or a function that several stages share.
    Other,
}

/// One module.
#[derive(Clone, Debug, Default)]
pub struct Shader {
    /// Entry points, and whatever they still call.
    pub functions: Vec<Function>,
    /// The types, variables and constants that they share.
    pub globals: Globals,
    /// Whether [`prepare`](crate::passes::prepare) has run, which every other pass needs.
    pub is_prepared: bool,
    /// The input is valid only once passes have taken its images and samplers out of variables, so no function may be
    /// written as it came.
    pub needs_legalizing: bool,
    /// What `--no-nan-for` knows it by: Mesa's printed source hash, or a hash of the module.
    pub hash: String,
}

impl Shader {
    /// A [`hash`](Self::hash) of these bytes: 64-bit FNV-1a. Users keep these in files, so it can never change.
    pub(crate) fn hash_of(bytes: impl IntoIterator<Item = u8>) -> String {
        let mix = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        format!("{:016x}", bytes.into_iter().fold(0xcbf2_9ce4_8422_2325, mix))
    }
}

/// Who calls a function from outside the module's own code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Linkage {
    /// Nobody, so it can go once its calls are inlined.
    Internal,
    /// It is an entry point, and the module holds all the code that it runs.
    Entry {
        /// Whether its outputs are read only once it has returned, as in a vertex or a fragment shader.
        owns_outputs: bool,
        /// The size of its workgroup, unless it has none or specialization sets it.
        workgroup_size: Option<[u32; 3]>,
    },
    /// Another module, or an instruction that takes a callback.
    #[default]
    External,
}

/// One function. Block 0 is its entry. A block that cannot be reached uses only leaves and constants.
#[derive(Clone, Debug, Default)]
pub struct Function {
    /// Its name in the source.
    pub name: String,
    /// The stage that runs it.
    pub stage: Stage,
    /// Who else calls it.
    pub linkage: Linkage,
    /// Whether the source asks that it stay a call.
    pub stays_a_call: bool,
    /// The leaves that stand for its arguments.
    pub parameters: Vec<Value>,
    /// The type that it returns, if any.
    pub result: Option<TypeId>,
    /// The front end's own, and what calls know it by.
    pub tag: u32,
    /// The pure operations.
    pub graph: Graph,
    /// What each [`Op::Input`] node stands for, by its `imm`.
    pub leaves: Vec<Leaf>,
    /// The skeleton.
    pub blocks: Vec<Block>,
    /// What debuggers are told of the source's variables.
    pub watches: Vec<Watch>,
    /// How scheduling orders each block.
    pub order: Order,
    /// Whether branches that each compute a value have their own copies of it. Until then the graph holds it once.
    pub is_placed: bool,
    pub(super) origins: Vec<Option<Origin>>,
    pub(super) successors: Successors,
}

/// A value that arithmetic cannot look into: a result of the skeleton, or something from outside it.
#[derive(Clone, Debug, Default)]
pub struct Leaf {
    /// The same in all invocations of a draw or dispatch.
    pub uniform: bool,
    /// The same in all invocations of a workgroup, as its place in the dispatch is. Only estimates use that.
    pub uniform_in_workgroup: bool,
    /// A specialization constant: unknown here, and a constant to the driver.
    pub specialized: bool,
    /// For a specialization constant, the lanes of its default, if known. Only estimates may use it.
    pub default: Vec<super::Scalar>,
    /// For a load from a uniform block at a fixed place, its offset in bytes.
    pub offset: Option<u32>,
    /// A matrix loaded from a `RowMajor` member of a block.
    pub row_major: bool,
    /// It has a decoration, such as `NonUniform`, that must stay with its value. No other value may replace it.
    pub decorated: bool,
    /// The source asked for `RelaxedPrecision`, so it may not stand in for a value that did not.
    pub relaxed: bool,
    /// It is part of the code behind `Position` or an `Invariant` output.
    pub feeds_position: bool,
    /// For each lane that is known to lie between zero and some number, that number.
    pub at_most: [Option<u32>; 4],
    /// Its declared type. Without one it is an unsigned integer or a float.
    pub data: Option<TypeId>,
    /// What it names, if that is a variable's address or a constant that the graph cannot hold.
    pub global: Option<Global>,
    /// Its name in the source, if it has one.
    pub name: Option<String>,
    /// For a parameter, the memory through which callers feed it.
    pub reads: Option<Memory>,
    /// The front end's own.
    pub tag: u32,
}

/// Where a pure value stood in the source. Scheduling keeps it there if it can.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    /// Its block.
    pub block: BlockId,
    /// How many of the block's instructions came before it.
    pub slot: u32,
    /// It grows in source order.
    pub tag: u32,
    /// Where the source has it.
    pub line: LineId,
    /// The front end's own, for its name.
    pub name: u32,
    /// Whether it is the value that `name` stands for, or the scalar in each of its lanes, and not a step towards it.
    pub is_result: bool,
}

/// One operand of the skeleton.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Slot {
    /// By block, phi and incoming edge.
    Phi(BlockId, u32, u32),
    /// By block, instruction and operand.
    Inst(BlockId, u32, u32),
    /// By block and operand.
    Terminator(BlockId, u32),
}

/// Where a leaf is defined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Definition {
    /// Before the function starts.
    Outside,
    /// By this phi of this block.
    Phi(BlockId, u32),
    /// By this instruction of this block.
    Inst(BlockId, u32),
}

impl Definition {
    /// The first block that has the value.
    pub fn block(self) -> BlockId {
        match self {
            Self::Outside => BlockId(0),
            Self::Phi(block, _) | Self::Inst(block, _) => block,
        }
    }
}

impl Function {
    /// A new leaf. It comes from outside, unless a phi or an instruction takes it as its result.
    pub fn add_leaf(&mut self, ty: Type, leaf: Leaf) -> Value {
        self.leaves.push(leaf);
        self.graph.input(ty, self.leaves.len() - 1)
    }

    /// The index in [`Function::leaves`] of a value that is a leaf.
    pub fn leaf_index(&self, value: Value) -> Option<usize> {
        let node = &self.graph[value];
        (node.op == Op::Input).then_some(node.imm as usize)
    }

    /// What a value stands for, if it is a leaf.
    pub fn leaf(&self, value: Value) -> Option<&Leaf> {
        Some(&self.leaves[self.leaf_index(value)?])
    }

    /// The same, to change.
    pub fn leaf_mut(&mut self, value: Value) -> Option<&mut Leaf> {
        self.leaf_index(value).map(|index| &mut self.leaves[index])
    }

    /// The value of a constant index.
    pub fn constant_index(&self, value: Value) -> Option<u32> {
        self.graph[value].constant()?.bits.try_into().ok()
    }

    /// Takes away the marks on what feeds a position, so that passes treat it as any other code.
    pub fn forget_position(&mut self) {
        self.leaves.iter_mut().for_each(|leaf| leaf.feeds_position = false);
        for block in &mut self.blocks {
            block.feeds_position = false;
            block.insts.iter_mut().for_each(|inst| inst.feeds_position = false);
        }
    }

    /// Adds a block at the end.
    pub fn add_block(&mut self, block: Block) -> BlockId {
        self.blocks.push(block);
        BlockId(self.blocks.len() as u32 - 1)
    }

    /// The id of each block.
    pub fn block_ids(&self) -> impl DoubleEndedIterator<Item = BlockId> + use<> {
        (0..self.blocks.len() as u32).map(BlockId)
    }

    /// The instructions of all blocks.
    pub fn insts(&self) -> impl Iterator<Item = &Inst> {
        self.blocks.iter().flat_map(|block| &block.insts)
    }

    /// The blocks with their ids.
    pub fn numbered_blocks(&self) -> impl Iterator<Item = (BlockId, &Block)> {
        (0..).map(BlockId).zip(&self.blocks)
    }

    /// Where each leaf is defined.
    pub fn definitions(&self) -> Vec<Definition> {
        let mut definitions = vec![Definition::Outside; self.leaves.len()];
        for (id, block) in self.numbered_blocks() {
            let phis = block.phis.iter().zip(0..).map(|(phi, index)| (Some(phi.result), Definition::Phi(id, index)));
            let insts = block.insts.iter().zip(0..).map(|(inst, index)| (inst.result, Definition::Inst(id, index)));
            for (result, definition) in phis.chain(insts) {
                if let Some(leaf) = result.and_then(|value| self.leaf_index(value)) {
                    definitions[leaf] = definition;
                }
            }
        }
        definitions
    }

    /// Every operand of the skeleton.
    pub fn slots(&self) -> Vec<Slot> {
        self.slots_of(self.block_ids())
    }

    /// The operands of some blocks.
    pub fn slots_of(&self, blocks: impl Iterator<Item = BlockId>) -> Vec<Slot> {
        let mut slots = Vec::new();
        for (id, block) in blocks.map(|id| (id, &self[id])) {
            for (phi, index) in block.phis.iter().zip(0..) {
                slots.extend((0..phi.incoming.len() as u32).map(|edge| Slot::Phi(id, index, edge)));
            }
            for (inst, index) in block.insts.iter().zip(0..) {
                slots.extend((0..inst.args.len() as u32).map(|operand| Slot::Inst(id, index, operand)));
            }
            slots.extend((0..block.terminator.args().len() as u32).map(|operand| Slot::Terminator(id, operand)));
        }
        slots
    }

    /// The values of all [`Function::slots`].
    pub fn roots(&self) -> Vec<Value> {
        self.values(&self.slots())
    }

    /// The value in each of `slots`.
    pub fn values(&self, slots: &[Slot]) -> Vec<Value> {
        slots.iter().map(|&slot| self[slot]).collect()
    }

    /// Puts one value in each of `slots`.
    pub fn assign(&mut self, slots: &[Slot], values: &[Value]) {
        slots.iter().zip(values).for_each(|(&slot, &value)| self[slot] = value);
    }

    /// The block in which an operand is needed. For a phi that is the predecessor.
    pub fn use_block(&self, slot: Slot) -> BlockId {
        match slot {
            Slot::Phi(block, phi, edge) => self[block].phis[phi as usize].incoming[edge as usize].0,
            Slot::Inst(block, ..) | Slot::Terminator(block, _) => block,
        }
    }

    /// Where a value stood in the source.
    pub fn origin(&self, value: Value) -> Option<Origin> {
        self.origins.get(usize::from(value)).copied().flatten()
    }

    /// Records where a value stood, unless an earlier place is known.
    pub fn set_origin(&mut self, value: Value, origin: Origin) {
        self.origins.resize(self.graph.len(), None);
        let known = self.origins[usize::from(value)].get_or_insert(origin);
        if (origin.tag, origin.block, origin.slot) < (known.tag, known.block, known.slot) {
            *known = origin;
        }
    }

    /// Rebuilds the expressions in `slots` as [`Graph::rewrite`] does, and hands each origin on.
    pub fn rewrite(&mut self, slots: &[Slot], rebuild: impl FnMut(&mut Graph, Value, Node) -> Value) -> Vec<Value> {
        let renamed = self.graph.rewrite(self.values(slots), rebuild);
        self.rename(slots, &renamed);
        renamed
    }

    /// `roots`, rebuilt as [`Graph::rewrite`] does. Origins are handed on, and the skeleton is left alone.
    pub fn rewrite_roots(
        &mut self,
        roots: &[Value],
        rebuild: impl FnMut(&mut Graph, Value, Node) -> Value,
    ) -> Vec<Value> {
        let renamed = self.graph.rewrite(roots.iter().copied(), rebuild);
        self.rename(&[], &renamed);
        roots.iter().map(|&root| renamed[usize::from(root)]).collect()
    }

    /// [`Self::rewrite_roots`], with each value that has a replacement replaced.
    pub fn substitute(&mut self, roots: &[Value], replacements: &FxHashMap<Value, Value>) -> Vec<Value> {
        self.rewrite_roots(roots, |graph, old, node| replacements.get(&old).copied().unwrap_or_else(|| graph.add(node)))
    }

    /// Applies the result of [`Graph::rewrite`] to `slots`, and hands each origin on.
    pub fn rename(&mut self, slots: &[Slot], renamed: &[Value]) {
        for (old, &new) in renamed.iter().enumerate() {
            if let Some(origin) = self.origin(old.into()) {
                self.set_origin(new, origin);
            }
            self.note_successor(old.into(), new, 0);
        }
        for &slot in slots {
            self[slot] = renamed[usize::from(self[slot])];
        }
    }
}

impl std::ops::Index<BlockId> for Function {
    type Output = Block;

    fn index(&self, block: BlockId) -> &Block {
        &self.blocks[block.index()]
    }
}

impl std::ops::IndexMut<BlockId> for Function {
    fn index_mut(&mut self, block: BlockId) -> &mut Block {
        &mut self.blocks[block.index()]
    }
}

impl std::ops::Index<Slot> for Function {
    type Output = Value;

    fn index(&self, slot: Slot) -> &Value {
        match slot {
            Slot::Phi(block, phi, edge) => &self[block].phis[phi as usize].incoming[edge as usize].1,
            Slot::Inst(block, inst, operand) => &self[block].insts[inst as usize].args[operand as usize],
            Slot::Terminator(block, operand) => &self[block].terminator.args()[operand as usize],
        }
    }
}

impl std::ops::IndexMut<Slot> for Function {
    fn index_mut(&mut self, slot: Slot) -> &mut Value {
        match slot {
            Slot::Phi(block, phi, edge) => &mut self[block].phis[phi as usize].incoming[edge as usize].1,
            Slot::Inst(block, inst, operand) => &mut self[block].insts[inst as usize].args[operand as usize],
            Slot::Terminator(block, operand) => &mut self[block].terminator.args_mut()[operand as usize],
        }
    }
}
