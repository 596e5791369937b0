//! One lane's bits, and their readings as a number.

use half::f16;

use super::{Kind, Type};

/// A scalar constant. Equality is that of the bits, so -0 differs from +0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scalar {
    /// A scalar type.
    pub ty: Type,
    /// The bit pattern, zero-extended.
    pub bits: u64,
}

impl Scalar {
    /// The low bits of `bits`, as one lane of `ty`.
    pub fn new(ty: Type, bits: u64) -> Self {
        Self { ty: ty.scalar(), bits: bits & Self::mask(ty.bits) }
    }

    /// `value` rounded to nearest. Every NaN becomes the same one, so output does not depend on the host.
    pub fn from_float(ty: Type, value: f64) -> Self {
        let bits = match (ty.bits, value.is_nan()) {
            (16, true) => 0x7e00,
            (32, true) => 0x7fc0_0000,
            (_, true) => 0x7ff8 << 48,
            (16, _) => f16::from_f32(round_to_odd(value)).to_bits().into(),
            (32, _) => (value as f32).to_bits().into(),
            _ => value.to_bits(),
        };
        Self::new(ty, bits)
    }

    /// A mask of the low `bits` bits.
    pub fn mask(bits: u8) -> u64 {
        u64::MAX.checked_shr(64 - u32::from(bits)).unwrap_or(0)
    }

    /// The bits read as a float.
    pub fn float(self) -> f64 {
        match self.ty.bits {
            16 => f16::from_bits(self.bits as u16).to_f64(),
            32 => f32::from_bits(self.bits as u32).into(),
            _ => f64::from_bits(self.bits),
        }
    }

    /// The bits read as a signed integer.
    pub fn signed(self) -> i64 {
        let unused = 64 - u32::from(self.ty.bits);
        (self.bits << unused) as i64 >> unused
    }

    /// Whether this is a float NaN.
    pub fn is_nan(self) -> bool {
        self.ty.is_float() && self.float().is_nan()
    }

    /// The same bits, or any NaN for a NaN.
    pub fn same(self, other: Self) -> bool {
        self == other || (self.is_nan() && other.is_nan())
    }
}

/// Narrows so that a second rounding, to fp16, gives what a single one would.
fn round_to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    if f64::from(nearest) == value || nearest.is_infinite() {
        return nearest;
    }
    let truncated = nearest.to_bits() - u32::from(f64::from(nearest).abs() > value.abs());
    f32::from_bits(truncated | 1)
}

impl std::fmt::Display for Scalar {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (self.ty.kind, self.ty.bits) {
            (Kind::Float, 64) => write!(f, "{:?}", self.float()),
            (Kind::Float, _) => write!(f, "{:?}", self.float() as f32),
            (_, 1) => write!(f, "{}", self.bits == 1),
            _ => write!(f, "{}", self.signed()),
        }
    }
}
