//! The types of values.

use std::fmt;

/// What a value's bits mean. Integers have no sign, and a boolean is an integer of one bit, as in NIR.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    /// An IEEE float.
    Float,
    /// An integer or a boolean.
    Int,
    /// A pointer, image, structure or the like. Only the skeleton touches these.
    Opaque,
}

/// A scalar, a vector, or a matrix of column vectors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Type {
    /// The kind of each lane.
    pub kind: Kind,
    /// The size of each lane: 1, 8, 16, 32 or 64.
    pub bits: u8,
    /// Lanes, or a matrix's rows. Arithmetic has at most 4; a leaf that is only swizzled may have 16.
    pub lanes: u8,
    /// 1, except in a matrix.
    pub columns: u8,
}

impl Type {
    /// The most lanes that arithmetic works on.
    pub const MAX_LANES: u8 = 4;
    /// A boolean.
    pub const BOOL: Self = Self::int(1);
    /// A 32-bit float.
    pub const F32: Self = Self::float(32);
    /// A 32-bit integer.
    pub const I32: Self = Self::int(32);
    /// Anything that is not a number.
    pub const OPAQUE: Self = Self::new(Kind::Opaque, 0);

    /// A scalar.
    pub const fn new(kind: Kind, bits: u8) -> Self {
        Self { kind, bits, lanes: 1, columns: 1 }
    }

    /// A scalar float.
    pub const fn float(bits: u8) -> Self {
        Self::new(Kind::Float, bits)
    }

    /// A scalar integer.
    pub const fn int(bits: u8) -> Self {
        Self::new(Kind::Int, bits)
    }

    /// The type of one lane.
    pub const fn scalar(self) -> Self {
        Self::new(self.kind, self.bits)
    }

    /// The same type with another lane count.
    pub const fn with_lanes(self, lanes: u8) -> Self {
        Self { lanes, ..self }
    }

    /// The same type with another column count.
    pub const fn with_columns(self, columns: u8) -> Self {
        Self { columns, ..self }
    }

    /// How many scalars a value holds.
    pub const fn size(self) -> usize {
        self.lanes as usize * self.columns as usize
    }

    /// Whether a value holds one scalar.
    pub const fn is_scalar(self) -> bool {
        self.size() == 1
    }

    /// Whether there are several columns.
    pub const fn is_matrix(self) -> bool {
        self.columns > 1
    }

    /// Whether the lanes are floats.
    pub const fn is_float(self) -> bool {
        matches!(self.kind, Kind::Float)
    }

    /// Whether the lanes are booleans.
    pub const fn is_bool(self) -> bool {
        self.bits == 1
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            Kind::Opaque => write!(f, "opaque")?,
            Kind::Int if self.is_bool() => write!(f, "bool")?,
            Kind::Int => write!(f, "i{}", self.bits)?,
            Kind::Float => write!(f, "f{}", self.bits)?,
        }
        [self.columns, self.lanes].iter().filter(|&&count| count > 1).try_for_each(|count| write!(f, "x{count}"))
    }
}
