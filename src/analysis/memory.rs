//! What a pointer points into, and whether two addresses can overlap.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::ir::{
    Action, DataType, Function, Global, Globals, InstKind, Op, Qualifiers, Space, TypeId, Value, VariableId,
};

/// A pointer that no [`Action::Address`] made, and the indices that lead on from it.
pub type Path = SmallVec<[Value; 6]>;

/// The variable whose address a value is.
pub fn variable_of(function: &Function, pointer: Value) -> Option<VariableId> {
    match function.leaf(pointer)?.global? {
        Global::Variable(variable) => Some(variable),
        Global::Constant(_) => None,
    }
}

/// Where the pointers that a function computes come from.
pub struct Pointers(FxHashMap<Value, Path>);

impl Pointers {
    /// Those of a function whose blocks are in order.
    pub fn of(function: &Function) -> Self {
        let mut pointers = Self(FxHashMap::default());
        for inst in function.insts().filter(|inst| inst.action == Action::Address) {
            let path = pointers.path(&inst.args);
            pointers.0.extend(inst.result.map(|result| (result, path)));
        }
        pointers
    }

    /// An address, followed back to its first pointer.
    pub fn path(&self, address: &[Value]) -> Path {
        let start = self.0.get(&address[0]).map_or(&address[..1], |path| path);
        start.iter().chain(&address[1..]).copied().collect()
    }

    /// Where an address is; `None` if it does not start with a pointer.
    pub fn locate(&self, function: &Function, globals: &Globals, address: &[Value]) -> Option<Location> {
        let path = self.path(address);
        let variable = variable_of(function, path[0]);
        let (space, root_type) = match variable {
            Some(variable) => (globals[variable].space, Some(globals[variable].ty)),
            None => match globals.types[function.leaf(path[0])?.data?] {
                // Old modules keep their storage buffers among the uniform blocks.
                DataType::Pointer { space: Space::Uniform, pointee } => (Space::Storage, pointee),
                DataType::Pointer { space, pointee } => (space, pointee),
                _ => return None,
            },
        };
        Some(Location { space, variable, root_type, path })
    }
}

/// A place in memory.
#[derive(Clone, Debug)]
pub struct Location {
    pub space: Space,
    /// The variable that it is in, if that is known.
    pub variable: Option<VariableId>,
    /// What its first pointer points to.
    pub root_type: Option<TypeId>,
    pub path: Path,
}

/// What the declarations say of a [`Location`].
pub struct Access {
    /// Those of its variable, of the members on the way, and of what it holds.
    pub qualifiers: Qualifiers,
    /// That of the last member on the way, or of the variable.
    pub name: Option<Arc<str>>,
    /// Where it is in its block, in bytes, if that is fixed.
    pub offset: Option<u32>,
    /// For a matrix or a part of one, how far apart the columns are, or the rows if it is row-major.
    pub matrix_stride: u32,
}

impl Location {
    /// Follows its indices through the declared types.
    pub fn access(&self, function: &Function, globals: &Globals) -> Access {
        let (types, variable) = (&globals.types, self.variable.map(|variable| &globals[variable]));
        let mut access = Access {
            qualifiers: variable.map(|variable| variable.qualifiers).unwrap_or_default(),
            name: variable.and_then(|variable| variable.name.clone()),
            offset: Some(0),
            matrix_stride: 0,
        };
        let mut ty = self.root_type;
        for index in self.path[1..].iter().map(|&index| function.constant_index(index)) {
            let Some(whole) = ty else { break };
            let is_row_major = access.qualifiers.contains(Qualifiers::ROW_MAJOR);
            let step = match &types[whole] {
                DataType::Struct(members) => index.and_then(|index| members.get(index as usize)).map(|member| {
                    access.qualifiers |= member.qualifiers;
                    (access.name, access.matrix_stride) = (member.name.clone(), member.matrix_stride);
                    member.offset
                }),
                DataType::Array { stride, .. } => {
                    index.zip(*stride).and_then(|(index, stride)| index.checked_mul(stride))
                }
                DataType::Number { ty, .. } => {
                    let stride =
                        if ty.is_matrix() == is_row_major { u32::from(ty.bits) / 8 } else { access.matrix_stride };
                    index.and_then(|index| index.checked_mul(stride))
                }
                _ => None,
            };
            access.offset = access.offset.zip(step).and_then(|(start, step)| start.checked_add(step));
            ty = types.part(whole, index);
        }
        access.qualifiers |= ty.map(|ty| types.qualifiers(ty)).unwrap_or_default();
        access
    }

    /// Whether a load may run where the source had none: it reads what no shader writes, at a fixed place in a
    /// resource that is certain to be bound.
    pub fn is_safe_to_read(&self, function: &Function, globals: &Globals) -> bool {
        let Some(variable) = self.variable.filter(|_| self.space.is_read_only()) else { return false };
        let mut ty = globals[variable].ty;
        let is_descriptor_array = self.space != Space::Input && matches!(globals.types[ty], DataType::Array { .. });
        !is_descriptor_array
            && self.path[1..].iter().all(|&index| {
                let index = function.constant_index(index).filter(|&index| Some(index) < globals.types.part_count(ty));
                index.and_then(|index| globals.types.part(ty, Some(index))).map(|part| ty = part).is_some()
            })
    }

    /// Whether the two are members of one structure, lanes of one vector or elements of one array, that one access of
    /// four words could hold.
    pub fn is_next_to(&self, other: &Self, function: &Function) -> bool {
        const WORDS: u64 = 4;
        let ([a @ .., a_last], [b @ .., b_last]) = (&self.path[..], &other.path[..]) else { return false };
        let ((a_base, a_offset), (b_base, b_offset)) =
            (split_offset(function, *a_last), split_offset(function, *b_last));
        !a.is_empty() && a == b && a_base == b_base && (1..WORDS).contains(&a_offset.abs_diff(b_offset))
    }

    /// Whether the two may share a byte.
    pub fn may_overlap(&self, other: &Self, function: &Function, globals: &Globals) -> bool {
        if self.space != other.space {
            return false;
        }
        let is_laid_out = |ty: TypeId| globals.types.qualifiers(ty).contains(Qualifiers::LAID_OUT);
        if self.path[0] != other.path[0] {
            // Any two buffers may be bound to the same bytes, and workgroup blocks with a layout overlay each other.
            let overlays = self.space == Space::Workgroup && self.root_type.is_none_or(is_laid_out);
            return self.variable.is_none() || other.variable.is_none() || self.space == Space::Storage || overlays;
        }
        let mut pairs = self.path[1..].iter().zip(&other.path[1..]);
        let is_array = |ty: TypeId| matches!(globals.types[ty], DataType::Array { .. });
        let picks_descriptor = self.space == Space::Storage && self.root_type.is_none_or(is_array);
        (picks_descriptor && pairs.next().is_some_and(|(a, b)| a != b)) || !pairs.any(|(&a, &b)| differ(function, a, b))
    }
}

/// Whether two indices are never equal.
fn differ(function: &Function, a: Value, b: Value) -> bool {
    let ((a_base, a_offset), (b_base, b_offset)) = (split_offset(function, a), split_offset(function, b));
    a_base == b_base && a_offset != b_offset
}

/// An index as a variable part, if any, plus a constant.
fn split_offset(function: &Function, index: Value) -> (Option<Value>, u64) {
    let constant = |value: Value| function.graph[value].constant().map(|constant| constant.bits);
    match (function.graph[index].op, function.graph[index].args()) {
        _ if let Some(bits) = constant(index) => (None, bits),
        (Op::Iadd, &[base, offset]) if let Some(bits) = constant(offset) => (Some(base), bits),
        (Op::Iadd, &[offset, base]) if let Some(bits) = constant(offset) => (Some(base), bits),
        _ => (Some(index), 0),
    }
}

/// The variables whose address goes anywhere but into a load, a store or a function such as `frexp`.
pub fn escaping_variables(function: &Function, pointers: &Pointers) -> FxHashSet<VariableId> {
    let passed = function.insts().flat_map(|inst| match inst.action {
        Action::Load | Action::Address | Action::Declare => &[],
        Action::Store => &inst.args[..1],
        _ if inst.kind == InstKind::Inspect => &[],
        _ => &inst.args[..],
    });
    let merged = function.blocks.iter().flat_map(|block| &block.phis).flat_map(|phi| &phi.incoming).map(|edge| &edge.1);
    let returned = function.blocks.iter().flat_map(|block| block.terminator.args());
    let values = passed.chain(merged).chain(returned);
    values.filter_map(|&value| variable_of(function, pointers.path(&[value])[0])).collect()
}
