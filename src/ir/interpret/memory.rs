//! Memory as bytes: what a run has stored, over seeded first contents that all runs of one seed share.

use rustc_hash::FxHashMap;

use super::samples::{Inputs, hash};
use crate::ir::{Kind, Scalar, Space, Type};

/// The bytes of a cell, and of a scalar in memory that has no layout.
pub(super) const CELL_BYTES: u64 = 8;

/// Where one scalar lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Place {
    pub space: Space,
    /// Names a variable or a binding, alike in both programs.
    pub root: u64,
    pub offset: u64,
    pub ty: Type,
}

/// A cell: its space, its root, its number, and whether it holds something opaque.
type Key = (Space, u64, u64, bool);

/// Whether types lie in a space as their decorations say. Elsewhere each scalar has a cell.
pub(super) fn has_layout(space: Space) -> bool {
    matches!(space, Space::Uniform | Space::PushConstant | Space::Storage)
}

impl Place {
    /// Where in its variable it is, in words.
    pub fn position(self) -> String {
        if has_layout(self.space) {
            format!("byte {}", self.offset)
        } else {
            format!("scalar {}", self.offset / CELL_BYTES)
        }
    }

    /// Its cell, its first byte there, and the mask of its bits there. What is opaque has no known size, and so gets
    /// a cell of its own.
    fn locate(self) -> (Key, usize, u64) {
        if self.ty.kind == Kind::Opaque {
            return ((self.space, self.root, self.offset, true), 0, u64::MAX);
        }
        let byte = (self.offset % CELL_BYTES) as usize;
        ((self.space, self.root, self.offset / CELL_BYTES, false), byte, Scalar::mask(self.ty.bits) << (8 * byte))
    }
}

/// The root of a descriptor's memory, or without a binding that of the push constants.
pub(super) fn block_root(binding: Option<(u32, u32)>) -> u64 {
    hash(("block", binding))
}

#[derive(Clone, Copy, Debug, Default)]
struct Cell {
    bits: u64,
    /// The bits that have been set, and those among them that are defined.
    written: u64,
    defined: u64,
    /// The type of the scalar that was last stored at each byte.
    types: [Option<Type>; CELL_BYTES as usize],
}

impl Cell {
    /// Sets the bits of `mask`.
    fn set(&mut self, mask: u64, bits: Option<u64>) {
        self.bits = self.bits & !mask | bits.unwrap_or(0) & mask;
        self.defined = self.defined & !mask | bits.map_or(0, |_| mask);
        self.written |= mask;
    }
}

/// What one run has stored.
#[derive(Clone, Debug, Default)]
pub(super) struct Cells(FxHashMap<Key, Cell>);

impl Cells {
    pub fn write(&mut self, place: Place, value: Option<Scalar>) {
        let (key, byte, mask) = place.locate();
        let cell = self.0.entry(key).or_default();
        cell.set(mask, value.map(|value| value.bits << (8 * byte)));
        cell.types.iter_mut().skip(byte).take(usize::from(place.ty.bits / 8)).for_each(|ty| *ty = None);
        cell.types[byte] = Some(place.ty);
    }

    pub fn read(&self, place: Place, world: &mut World) -> Option<Scalar> {
        let (key, byte, mask) = place.locate();
        let mut cell = self.0.get(&key).copied().unwrap_or_default();
        let missing = mask & !cell.written;
        if missing != 0 {
            cell.set(missing, world.first_bits(place).map(|bits| bits << (8 * byte)));
        }
        (cell.defined & mask == mask).then_some(Scalar { ty: place.ty, bits: (cell.bits & mask) >> (8 * byte) })
    }

    /// Whether a place has been stored to.
    pub fn holds(&self, place: Place) -> bool {
        let (key, _, mask) = place.locate();
        self.0.get(&key).is_some_and(|cell| cell.written & mask != 0)
    }

    /// Each scalar that has been stored, in no order.
    pub fn stored(&self) -> impl Iterator<Item = Place> {
        self.0.iter().flat_map(|(&(space, root, number, is_opaque), cell)| {
            let start = if is_opaque { number } else { number * CELL_BYTES };
            (0..)
                .zip(cell.types)
                .filter_map(move |(byte, ty)| Some(Place { space, root, offset: start + byte, ty: ty? }))
        })
    }

    /// A copy of the cells in some spaces.
    pub fn within(&self, wanted: impl Fn(Space) -> bool) -> Self {
        Self(self.0.iter().filter(|(key, _)| wanted(key.0)).map(|(&key, &cell)| (key, cell)).collect())
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }
}

/// What memory holds before the runs of one seed. The first read of a byte decides it, so that it suits the type of
/// that read, and every later read sees the same byte through any type.
pub(super) struct World {
    pub inputs: Inputs,
    /// Whether outputs start undefined, as they do unless other invocations write them too.
    pub owns_outputs: bool,
    /// What messages call each root.
    pub names: FxHashMap<u64, String>,
    cells: FxHashMap<Key, Cell>,
}

impl World {
    pub fn new(inputs: Inputs, owns_outputs: bool) -> Self {
        Self { inputs, owns_outputs, names: FxHashMap::default(), cells: FxHashMap::default() }
    }

    fn first_bits(&mut self, place: Place) -> Option<u64> {
        if place.space.is_local() || (place.space == Space::Output && self.owns_outputs) {
            return None;
        }
        let (key, byte, mask) = place.locate();
        let cell = self.cells.entry(key).or_default();
        if mask & !cell.written != 0 {
            let sample = self.inputs.sample(hash((place.root, place.offset)), place.ty);
            cell.set(mask & !cell.written, Some(sample.bits << (8 * byte)));
        }
        Some((cell.bits & mask) >> (8 * byte))
    }
}

/// The blocks of one seed, as an application sees them. A block is named by its descriptor set and its binding, or
/// by `None` for the push constants.
pub struct Uniforms<'a>(pub(super) &'a mut World);

impl Uniforms<'_> {
    fn place(block: Option<(u32, u32)>, offset: u64, ty: Type) -> Place {
        let space = if block.is_some() { Space::Uniform } else { Space::PushConstant };
        Place { space, root: block_root(block), offset, ty }
    }

    /// The 32 bits at an offset in bytes, as the first program saw them.
    pub fn word(&mut self, block: Option<(u32, u32)>, offset: u32) -> u32 {
        self.0.first_bits(Self::place(block, offset.into(), Type::F32)).unwrap_or(0) as u32
    }

    /// Gives a block that only the second program has its contents.
    pub fn fill(&mut self, block: Option<(u32, u32)>, bytes: &[u8]) {
        for (offset, &value) in (0..).zip(bytes) {
            let (key, byte, mask) = Self::place(block, offset, Type::int(8)).locate();
            self.0.cells.entry(key).or_default().set(mask, Some(u64::from(value) << (8 * byte)));
        }
    }
}
