//! Basic blocks: their phis, their ways out, and the constructs that they head.

use super::{Inst, LineId, Value};

/// An index into [`Function::blocks`](super::Function::blocks).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BlockId(pub u32);

impl BlockId {
    /// The index itself.
    pub fn index(self) -> usize {
        self.0 as usize
    }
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
    /// Its branch decides the value of `Position` or of an `Invariant` output.
    pub feeds_position: bool,
    /// Where the source has its terminator.
    pub line: LineId,
    /// The front end's own, for a loop's controls or the kind of a kill.
    pub tag: u32,
}

impl Block {
    /// A block that is never run.
    pub fn unreachable() -> Self {
        Self { terminator: Terminator::Exit(Exit::Unreachable, Vec::new()), ..Self::default() }
    }

    /// A block that only goes on to `target`.
    pub fn jumping_to(target: BlockId) -> Self {
        Self { terminator: Terminator::Jump(target), ..Self::default() }
    }

    /// The block after the construct that this one heads.
    pub fn merge_block(&self) -> Option<BlockId> {
        self.merge.map(|(Merge::Selection(block) | Merge::Loop { exit: block, .. })| block)
    }

    /// Where a `continue` goes, in the loop that this block heads.
    pub fn latch(&self) -> Option<BlockId> {
        if let Some(Merge::Loop { latch, .. }) = self.merge { Some(latch) } else { None }
    }

    /// Replaces the blocks that its terminator and its construct name.
    pub fn map_successors(&mut self, replace: impl Fn(BlockId) -> BlockId) {
        self.terminator.map_targets(&replace);
        self.merge = self.merge.map(|merge| match merge {
            Merge::Selection(block) => Merge::Selection(replace(block)),
            Merge::Loop { exit, latch } => Merge::Loop { exit: replace(exit), latch: replace(latch) },
        });
    }

    /// The operands of its phis, its instructions and its terminator.
    pub fn operands(&self) -> impl Iterator<Item = Value> {
        let merged = self.phis.iter().flat_map(|phi| &phi.incoming).map(|edge| &edge.1);
        merged.chain(self.insts.iter().flat_map(|inst| &inst.args)).chain(self.terminator.args()).copied()
    }

    /// Replaces every value that it defines or uses.
    pub fn map_values(&mut self, mut replace: impl FnMut(Value) -> Value) {
        let phis = self
            .phis
            .iter_mut()
            .flat_map(|phi| phi.incoming.iter_mut().map(|edge| &mut edge.1).chain([&mut phi.result]));
        let insts = self.insts.iter_mut().flat_map(|inst| inst.args.iter_mut().chain(&mut inst.result));
        phis.chain(insts).chain(self.terminator.args_mut()).for_each(|value| *value = replace(*value));
    }

    /// Replaces the blocks that its phis name.
    pub fn map_predecessors(&mut self, replace: impl Fn(BlockId) -> BlockId) {
        self.phis.iter_mut().flat_map(|phi| &mut phi.incoming).for_each(|edge| edge.0 = replace(edge.0));
    }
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

impl Phi {
    /// The value that comes from one predecessor.
    pub fn from(&self, predecessor: BlockId) -> Option<Value> {
        self.incoming.iter().find(|edge| edge.0 == predecessor).map(|edge| edge.1)
    }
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
    /// Returns. The operands are written to [`Memory::SHARED`](super::Memory::SHARED).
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

    /// Replaces the blocks that can follow.
    pub fn map_targets(&mut self, replace: impl Fn(BlockId) -> BlockId) {
        match self {
            Self::Jump(target) => *target = replace(*target),
            Self::Branch { targets, .. } => *targets = targets.map(replace),
            Self::Switch { cases, default, .. } => {
                cases.iter_mut().map(|case| &mut case.1).chain([default]).for_each(|target| *target = replace(*target));
            }
            Self::Exit(..) => {}
        }
    }

    /// The block that follows if the tested value has these bits.
    pub fn target(&self, tested: u64) -> Option<BlockId> {
        match self {
            Self::Jump(target) => Some(*target),
            Self::Branch { targets, .. } => Some(targets[usize::from(tested == 0)]),
            Self::Switch { cases, default, .. } => {
                Some(cases.iter().find(|case| case.0 == tested).map_or(*default, |case| case.1))
            }
            Self::Exit(..) => None,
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
