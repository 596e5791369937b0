//! The skeleton: blocks, phis, and the instructions that have an effect or a fixed place.
//!
//! The optimizer replaces the skeleton's operands and leaves its shape alone, so a front end can keep what
//! it needs for writing back in tables of its own, under `tag`s.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::{Builder, Graph, Node, Op, Order, Type, Value};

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

/// The functions of one module.
#[derive(Clone, Debug, Default)]
pub struct Shader {
    /// Entry points, and whatever they still call.
    pub functions: Vec<Function>,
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

/// One function. Block 0 is its entry. A block that cannot be reached uses only leaves and constants.
#[derive(Clone, Debug, Default)]
pub struct Function {
    /// Its name in the source.
    pub name: String,
    /// The stage that runs it.
    pub stage: Stage,
    /// The pure operations.
    pub graph: Graph,
    /// What each [`Op::Input`] node stands for, by its `imm`.
    pub leaves: Vec<Leaf>,
    /// The skeleton.
    pub blocks: Vec<Block>,
    /// How scheduling orders each block.
    pub order: Order,
    origins: Vec<Option<Origin>>,
}

/// An index into [`Function::blocks`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BlockId(pub u32);

impl BlockId {
    /// The index itself.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A value that arithmetic cannot look into: a result of the skeleton, or something from outside it.
#[derive(Clone, Debug, Default)]
pub struct Leaf {
    /// The same in all invocations of a draw or dispatch.
    pub uniform: bool,
    /// A specialization constant: unknown here, and a constant to the driver.
    pub specialized: bool,
    /// For a specialization constant, the lanes of its default, if known. Only estimates may use it.
    pub default: Vec<super::Scalar>,
    /// For a load from a uniform block at a fixed place, its offset in bytes.
    pub offset: Option<u32>,
    /// A matrix loaded from a `RowMajor` member of a block.
    pub row_major: bool,
    /// A phi whose decorations, such as `RelaxedPrecision` or `NonUniform`, must stay with its value.
    pub decorated: bool,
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
    /// The front end's own, for names and lines. It grows in source order.
    pub tag: u32,
}

/// A basic block.
#[derive(Clone, Debug, Default)]
pub struct Block {
    /// Values that depend on the way in.
    pub phis: Vec<Phi>,
    /// Instructions, in their fixed order.
    pub insts: Vec<Inst>,
    /// The way out.
    pub terminator: Terminator,
    /// The structured construct that it heads.
    pub merge: Option<Merge>,
    /// What the driver is asked to do with that construct.
    pub hint: Option<Hint>,
}

/// A request to the driver, which changes no result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hint {
    /// Remove the construct: run all arms of a selection, or unroll a loop.
    Dissolve,
    /// Keep it as control flow.
    Keep,
}

/// A value chosen by the predecessor.
#[derive(Clone, Debug)]
pub struct Phi {
    /// A leaf.
    pub result: Value,
    /// One value a predecessor.
    pub incoming: Vec<(BlockId, Value)>,
}

/// A structured construct's ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Merge {
    /// A branch or a switch, whose arms meet at this block.
    Selection(BlockId),
    /// A loop.
    Loop {
        /// The block after it.
        exit: BlockId,
        /// Where a `continue` goes.
        latch: BlockId,
    },
}

/// How a block ends.
#[derive(Clone, Debug)]
pub enum Terminator {
    /// Goes on to one block.
    Jump(BlockId),
    /// Tests a boolean.
    Branch {
        /// The boolean.
        condition: Value,
        /// Where true and false go.
        targets: [BlockId; 2],
    },
    /// Looks an integer up.
    Switch {
        /// The integer.
        selector: Value,
        /// Its bit patterns, and where they go.
        cases: Vec<(u64, BlockId)>,
        /// Where all others go.
        default: BlockId,
    },
    /// Leaves the function, with operands such as a returned value.
    Exit(Exit, Vec<Value>),
}

/// A way to leave a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// Returns. The operands are written to [`Memory::SHARED`].
    Return,
    /// Ends the invocation.
    Kill,
    /// Is never run.
    Unreachable,
}

impl Default for Terminator {
    fn default() -> Self {
        Self::Exit(Exit::Return, Vec::new())
    }
}

impl Terminator {
    /// The blocks that can follow, perhaps with repeats.
    pub fn successors(&self) -> Vec<BlockId> {
        match self {
            Self::Jump(target) => vec![*target],
            Self::Branch { targets, .. } => targets.to_vec(),
            Self::Switch { cases, default, .. } => cases.iter().map(|case| case.1).chain([*default]).collect(),
            Self::Exit(..) => Vec::new(),
        }
    }

    /// The operands.
    pub fn args(&self) -> &[Value] {
        match self {
            Self::Jump(_) => &[],
            Self::Branch { condition: value, .. } | Self::Switch { selector: value, .. } => std::slice::from_ref(value),
            Self::Exit(_, args) => args,
        }
    }

    /// The operands, to replace.
    pub fn args_mut(&mut self) -> &mut [Value] {
        match self {
            Self::Jump(_) => &mut [],
            Self::Branch { condition: value, .. } | Self::Switch { selector: value, .. } => std::slice::from_mut(value),
            Self::Exit(_, args) => args,
        }
    }
}

/// Memory that the shader can both write and read, so that data flow can be followed through it. Accesses
/// that may touch the same bytes have the same number, across the whole shader.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Memory(pub u32);

impl Memory {
    /// Call arguments, returned values, and every variable whose address is passed on.
    pub const SHARED: Self = Self(0);
    /// The `Position` output.
    pub const POSITION: Self = Self(1);
    /// Every `Invariant` output, a position too.
    pub const INVARIANT: Self = Self(2);
    /// The first number that a front end may give to a variable.
    pub const FIRST_FREE: u32 = 3;
}

/// What sort of work a skeleton instruction is, for its cost and for float safety.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum InstKind {
    /// Makes no code: an address, a handle, a structure taken apart, debug information.
    Free,
    /// Reads a stage input or a built-in.
    LoadInput,
    /// Reads a uniform block or a push constant.
    LoadUniform,
    /// Reads any other memory.
    Load,
    /// Writes a stage output. The first operand is the value.
    StoreOutput,
    /// Writes any other memory. The first operand is the value.
    Store,
    /// Samples, reads, writes or queries an image.
    Texture,
    /// A derivative.
    Derivative,
    /// Shows a float's bits or class: a test for NaN or infinity, `frexp`, a cast that changes the lane count.
    Inspect,
    /// Arithmetic that the operation table lacks.
    Arithmetic,
    /// Anything else.
    #[default]
    Other,
}

/// An instruction that stays in place.
#[derive(Clone, Debug, Default)]
pub struct Inst {
    /// What listings call it, such as `store_output`.
    pub name: Cow<'static, str>,
    /// What sort of work it is.
    pub kind: InstKind,
    /// Its operands.
    pub args: Vec<Value>,
    /// The leaf that it defines.
    pub result: Option<Value>,
    /// It has no effect, so it can go when nothing uses its result.
    pub removable: bool,
    /// Memory that flows into its result.
    pub reads: Option<Memory>,
    /// Memory that its operands flow into.
    pub writes: Option<Memory>,
    /// For a store that may skip lanes, one bit for each lane that it writes.
    pub write_mask: Option<u16>,
    /// The front end's own.
    pub tag: u32,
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
        let mut slots = Vec::new();
        for (id, block) in self.numbered_blocks() {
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
