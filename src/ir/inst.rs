//! The instructions of the skeleton: those that have an effect or a fixed place.

use std::borrow::Cow;

use super::{LineId, Point, Value};

/// What an instruction does. An *address* is a pointer, and then the indices of a member, element, column or lane.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Action {
    /// Reads an address. A volatile access is [`Action::Foreign`].
    Load,
    /// Writes its first operand to the address that follows it.
    Store,
    /// Starts the life of a local variable, whose contents become undefined.
    Declare,
    /// Makes a pointer of an address, for an instruction that takes one.
    Address,
    /// Makes a structure or an array of its parts.
    Construct,
    /// Takes a part of its first operand, by the indices that follow. Only a vector's index can be a variable.
    Extract,
    /// Gives its second operand with one part replaced by its first, by the indices that follow.
    Insert,
    /// Gives its operand, in a type with another layout or under a decoration.
    Copy,
    /// Calls the function with this [`tag`](super::Function::tag).
    Call(u32),
    /// Anything else. Passes know it only by its kind, by whether it is removable, and by its pointers.
    #[default]
    Foreign,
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
    /// All buffers and images, since any two may be bound to the same bytes.
    pub const BUFFERS: Self = Self(3);
    /// All of a workgroup's variables, which may overlap too.
    pub const WORKGROUP: Self = Self(4);
    /// The first number that a variable may have to itself.
    pub const FIRST_FREE: u32 = 5;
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
    /// What it does.
    pub action: Action,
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
    /// It is part of the code behind `Position` or an `Invariant` output.
    pub feeds_position: bool,
    /// Where the source has it.
    pub line: LineId,
    /// How its front end spells it. In SPIR-V that is a [`ForeignId`](super::ForeignId), and equal tags do the same.
    pub tag: u32,
    /// While an [`Editor`](super::Editor) works, the point that followed it when the edit began.
    pub anchor: Option<Point>,
}

impl Inst {
    /// An instruction that passes understand. Only a store, a call and a declaration have an effect.
    pub fn new(action: Action, args: Vec<Value>, result: Option<Value>, line: LineId) -> Self {
        let (name, kind) = match action {
            Action::Load => ("load", InstKind::Load),
            Action::Store => ("store", InstKind::Store),
            Action::Declare => ("declare", InstKind::Free),
            Action::Address => ("address", InstKind::Free),
            Action::Construct => ("construct", InstKind::Free),
            Action::Extract => ("extract", InstKind::Free),
            Action::Insert => ("insert", InstKind::Free),
            Action::Copy => ("copy", InstKind::Free),
            Action::Call(_) => ("FunctionCall", InstKind::Other),
            Action::Foreign => ("foreign", InstKind::Other),
        };
        let removable = !matches!(action, Action::Store | Action::Declare | Action::Call(_) | Action::Foreign);
        Self { name: name.into(), action, kind, args, result, removable, line, ..Self::default() }
    }

    /// A store of `value` at `address`, which is a pointer and the indices that lead on from it.
    pub fn store(value: Value, address: &[Value], line: LineId) -> Self {
        Self::new(Action::Store, [&[value], address].concat(), None, line)
    }

    /// The pointer and the indices of a load, a store, an address or a declaration.
    pub fn address(&self) -> Option<&[Value]> {
        match self.action {
            Action::Load | Action::Address | Action::Declare => Some(&self.args),
            Action::Store => Some(&self.args[1..]),
            _ => None,
        }
    }

    /// Whether it does nothing. An [`Editor`](super::Editor) leaves such an instruction where it joins two blocks.
    pub fn is_marker(&self) -> bool {
        self.removable && self.result.is_none()
    }
}
