//! Where the parts of a type lie: in a buffer as its decorations say, and elsewhere one scalar to a cell.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::memory::{CELL_BYTES, Place, has_layout};
use super::samples::hash;
use crate::ir::{DataType, Length, Qualifiers, Space, Type, TypeId, Types};

/// The length of an array whose specialization constant has no known default.
const ASSUMED_LENGTH: u32 = 1024;
/// A value with more scalars than this ends the run.
const MAX_SCALARS: u64 = 1 << 16;

/// A place in memory, and the type of what lies there.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pointer {
    pub space: Space,
    pub root: u64,
    pub offset: u64,
    pub ty: TypeId,
    /// Follows from the root and the indices, and so is alike in both programs.
    pub identity: u64,
    /// In a buffer, how far apart a matrix's columns are, and a vector's lanes if they are not side by side.
    column_stride: Option<u64>,
    lane_stride: Option<u64>,
}

impl Pointer {
    pub fn new(space: Space, root: u64, ty: TypeId) -> Self {
        Self { space, root, offset: 0, ty, identity: root, column_stride: None, lane_stride: None }
    }
}

/// The sizes of one module's types.
pub(super) struct Layout<'a> {
    pub types: &'a Types,
    sizes: FxHashMap<TypeId, u64>,
}

impl<'a> Layout<'a> {
    pub fn new(types: &'a Types) -> Self {
        Self { types, sizes: FxHashMap::default() }
    }

    /// How many parts a value has. An array that ends a buffer has none.
    fn count(&self, ty: TypeId) -> Option<u32> {
        match self.types[ty] {
            DataType::Array { length: Length::Specialized(default), .. } => Some(default.unwrap_or(ASSUMED_LENGTH)),
            DataType::Array { length: Length::Runtime, .. } => Some(0),
            _ => self.types.part_count(ty),
        }
    }

    /// How many scalars a value has. A handle or a pointer is one.
    pub fn size(&mut self, ty: TypeId) -> u64 {
        if let Some(size) = self.types.scalars(ty).map(u64::from).or_else(|| self.sizes.get(&ty).copied()) {
            return size;
        }
        let size = self.count(ty).map_or(1, |count| self.scalars_before(ty, count.into()));
        self.sizes.insert(ty, size);
        size
    }

    fn scalars_before(&mut self, ty: TypeId, index: u64) -> u64 {
        let types = self.types;
        match &types[ty] {
            DataType::Struct(members) => {
                members.iter().take(index as usize).fold(0, |sum, member| sum.saturating_add(self.size(member.ty)))
            }
            _ => types.part(ty, None).map_or(0, |part| self.size(part)).saturating_mul(index),
        }
    }

    /// One part; `None` if it is out of bounds.
    pub fn part(&mut self, whole: Pointer, index: u64) -> Option<Pointer> {
        let types = self.types;
        if types[whole.ty] == DataType::Opaque {
            // Its parts have no type in the IR, so each is a variable of its own.
            let root = hash((whole.root, whole.offset, index));
            return Some(Pointer::new(whole.space, root, whole.ty));
        }
        let is_unbounded = matches!(types[whole.ty], DataType::Array { length: Length::Runtime, .. });
        if !is_unbounded && index >= self.count(whole.ty)?.into() {
            return None;
        }
        let mut part = Pointer { ty: types.part(whole.ty, Some(index as u32))?, ..whole };
        let lane_bytes = |ty: Type| u64::from(ty.bits / 8);
        let offset = match types[whole.ty] {
            DataType::Struct(ref members) if has_layout(whole.space) => {
                let member = &members[index as usize];
                let stride = (member.matrix_stride > 0).then_some(member.matrix_stride.into());
                let is_row_major = member.qualifiers.contains(Qualifiers::ROW_MAJOR);
                (part.column_stride, part.lane_stride) = if is_row_major { (None, stride) } else { (stride, None) };
                member.offset.into()
            }
            DataType::Array { stride: Some(stride), .. } if has_layout(whole.space) => {
                index.wrapping_mul(stride.into())
            }
            // Each descriptor of an array has memory of its own.
            DataType::Array { .. } if has_layout(whole.space) => {
                return Some(Pointer::new(whole.space, hash((whole.root, index)), part.ty));
            }
            DataType::Number { ty, .. } if has_layout(whole.space) => {
                index * if ty.is_matrix() { whole.column_stride } else { whole.lane_stride }.unwrap_or(lane_bytes(ty))
            }
            _ => self.scalars_before(whole.ty, index).wrapping_mul(CELL_BYTES),
        };
        Some(Pointer { offset: whole.offset.wrapping_add(offset), identity: hash((whole.identity, index)), ..part })
    }

    /// The scalars that a pointer points to; `None` if they are too many.
    pub fn places(&mut self, pointer: Pointer) -> Option<Vec<Place>> {
        let (mut places, mut pending) = (Vec::new(), vec![pointer]);
        (self.size(pointer.ty) <= MAX_SCALARS).then_some(())?;
        while let Some(next @ Pointer { space, root, offset, ty, .. }) = pending.pop() {
            match self.count(ty) {
                None => places.push(Place { space, root, offset, ty: self.types.numeric(ty) }),
                Some(_) if self.size(ty) == 0 => {}
                Some(count) => pending.extend((0..count).rev().filter_map(|index| self.part(next, index.into()))),
            }
        }
        Some(places)
    }

    /// Which of a value's scalars the part at `path` holds. `data` is the value's type if it is an aggregate.
    pub fn span(&mut self, mut data: Option<TypeId>, mut ty: Type, path: &[u64]) -> Option<Range<usize>> {
        let mut start = 0;
        for &index in path {
            if let Some(aggregate) = data {
                (index < self.count(aggregate)?.into()).then_some(())?;
                start += self.scalars_before(aggregate, index) as usize;
                let part = self.types.part(aggregate, Some(index as u32))?;
                (data, ty) = (self.types.is_aggregate(part).then_some(part), self.types.numeric(part));
            } else {
                let part = if ty.is_matrix() { ty.with_columns(1) } else { ty.scalar() };
                (index < (ty.size() / part.size()) as u64).then_some(())?;
                (start, ty) = (start + index as usize * part.size(), part);
            }
        }
        Some(start..start + data.map_or(ty.size(), |aggregate| self.size(aggregate) as usize))
    }
}
