//! Where the numbers lie in a buffer, so that each can be filled and compared by its type.

use spirv::{Decoration, Op};

use crate::ir::{Scalar, Type};
use crate::tools::measure::Error;
use crate::tools::measure::declarations::Declarations;
use crate::tools::measure::types::{Number, OPEN_ARRAY_LENGTH};

/// The largest buffer that is filled. Vulkan promises storage buffers of this size.
const MAX_BYTES: usize = 1 << 27;
/// The most stretches of one buffer. Real blocks have hundreds.
const MAX_STRETCHES: usize = 1 << 16;

/// The type of one number in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Cell {
    pub kind: Number,
    pub bytes: usize,
    /// An integer that stands for a fraction, as in an 8-bit colour.
    pub is_normalized: bool,
}

/// Numbers of one type, at even steps.
#[derive(Clone, Copy, Debug)]
struct Stretch {
    cell: Cell,
    offset: usize,
    stride: usize,
    count: usize,
}

/// The numbers of a buffer.
#[derive(Clone, Debug, Default)]
pub(super) struct Layout {
    stretches: Vec<Stretch>,
}

impl Cell {
    pub const fn new(kind: Number, bytes: usize) -> Self {
        Self { kind, bytes, is_normalized: false }
    }

    /// That of a scalar type.
    pub fn of(declarations: &Declarations, ty: u32) -> Option<Self> {
        let (kind, bits) = match declarations.definition(ty) {
            (Op::TypeFloat, &[bits @ (16 | 32 | 64)]) => (Number::Float, bits),
            (Op::TypeInt, &[bits @ (8 | 16 | 32 | 64), 1]) => (Number::Signed, bits),
            // A float in another encoding is given small bit patterns, which are all finite.
            (Op::TypeInt | Op::TypeFloat, &[bits @ (8 | 16 | 32 | 64), ..]) => (Number::Unsigned, bits),
            _ => return None,
        };
        Some(Self::new(kind, bits as usize / 8))
    }

    pub fn ty(self) -> Type {
        let bits = 8 * self.bytes as u8;
        if self.kind == Number::Float { Type::float(bits) } else { Type::int(bits) }
    }

    pub fn read(self, memory: &[u8], offset: usize) -> Scalar {
        let mut bytes = [0; 8];
        bytes[..self.bytes].copy_from_slice(&memory[offset..][..self.bytes]);
        Scalar::new(self.ty(), u64::from_le_bytes(bytes))
    }

    pub fn write(self, memory: &mut [u8], offset: usize, bits: u64) {
        memory[offset..][..self.bytes].copy_from_slice(&bits.to_le_bytes()[..self.bytes]);
    }

    /// The number that its bits stand for, in steps if it is normalized.
    pub fn value(self, scalar: Scalar) -> f64 {
        match self.kind {
            Number::Float => scalar.float(),
            Number::Signed => scalar.signed() as f64,
            Number::Unsigned => scalar.bits as f64,
        }
    }
}

/// How the matrices in a struct's member lie.
#[derive(Clone, Copy, Default)]
struct MatrixOrder {
    stride: usize,
    by_rows: bool,
}

impl Layout {
    /// Numbers with no gaps between them.
    pub fn packed(cell: Cell, count: usize) -> Self {
        Self { stretches: vec![Stretch { cell, offset: 0, stride: cell.bytes, count }] }
    }

    /// That of a block. An array of no fixed length gets about `open_bytes`.
    pub fn of_block(declarations: &Declarations, ty: u32, open_bytes: usize) -> Result<Self, Error> {
        Self::of_type(declarations, ty, MatrixOrder::default(), open_bytes)
    }

    /// The bytes up to the end of the last number.
    pub fn size(&self) -> usize {
        let end = |stretch: &Stretch| stretch.offset + stretch.stride * (stretch.count - 1) + stretch.cell.bytes;
        self.stretches.iter().map(end).max().unwrap_or(0)
    }

    /// Each number, with its offset.
    pub fn cells(&self) -> impl Iterator<Item = (Cell, usize)> {
        let cells = |&Stretch { cell, offset, stride, count }| (0..count).map(move |at| (cell, offset + at * stride));
        self.stretches.iter().flat_map(cells)
    }

    /// Puts another layout inside this one.
    pub fn insert(&mut self, offset: usize, part: Self) {
        self.stretches.extend(part.stretches.iter().map(|&own| Stretch { offset: own.offset + offset, ..own }));
    }

    /// An array of these.
    pub fn repeated(self, stride: usize, count: usize) -> Result<Self, Error> {
        if stride == 0 || count == 0 || stride.saturating_mul(count) > MAX_BYTES {
            return Err(too_large());
        }
        let mut stretches = Vec::new();
        for inner in self.stretches {
            // The longer of the two dimensions stays a stretch.
            let outer = Stretch { stride, count, ..inner };
            let (long, short) = if inner.count > count { (inner, outer) } else { (outer, inner) };
            stretches.extend((0..short.count).map(|at| Stretch { offset: inner.offset + at * short.stride, ..long }));
            if stretches.len() > MAX_STRETCHES {
                return Err(too_large());
            }
        }
        Ok(Self { stretches })
    }

    fn of_type(declarations: &Declarations, ty: u32, order: MatrixOrder, open_bytes: usize) -> Result<Self, Error> {
        let inner = |ty| Self::of_type(declarations, ty, order, open_bytes);
        let stride = declarations.decoration(ty, None, Decoration::ArrayStride).unwrap_or(0) as usize;
        let unknown = || Error::Module("a buffer holds addresses or other values that cannot be made up".into());
        let cell = |ty| Cell::of(declarations, ty).ok_or_else(unknown);
        match declarations.definition(ty) {
            (Op::TypeVector, &[lane, lanes @ 1..=16]) => Ok(Self::packed(cell(lane)?, lanes as usize)),
            (Op::TypeMatrix, &[column, columns @ 1..=4]) => match declarations.definition(column) {
                (Op::TypeVector, &[lane, rows]) if order.by_rows => {
                    Self::packed(cell(lane)?, columns as usize).repeated(order.stride, rows as usize)
                }
                _ => inner(column)?.repeated(order.stride, columns as usize),
            },
            (Op::TypeArray, &[element, length]) => {
                inner(element)?.repeated(stride, declarations.constant(length).unwrap_or(OPEN_ARRAY_LENGTH) as usize)
            }
            (Op::TypeRuntimeArray, &[element]) => inner(element)?.repeated(stride, open_bytes.div_ceil(stride.max(1))),
            (Op::TypeStruct, members) => {
                let mut layout = Self::default();
                for (index, &member) in (0..).zip(members) {
                    let decoration = |what| declarations.decoration(ty, Some(index), what).map(|value| value as usize);
                    let stride = decoration(Decoration::MatrixStride).unwrap_or(0);
                    let order = MatrixOrder { stride, by_rows: decoration(Decoration::RowMajor).is_some() };
                    let offset = decoration(Decoration::Offset).unwrap_or(0);
                    layout.insert(offset, Self::of_type(declarations, member, order, open_bytes)?);
                    if offset > MAX_BYTES || layout.stretches.len() > MAX_STRETCHES {
                        return Err(too_large());
                    }
                }
                Ok(layout)
            }
            _ => Ok(Self::packed(cell(ty)?, 1)),
        }
    }
}

fn too_large() -> Error {
    Error::Module(format!("a buffer has no layout, or is too large to fill: the limit is {} MiB", MAX_BYTES >> 20))
}
