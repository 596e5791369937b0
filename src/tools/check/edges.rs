//! Seeded scalars, with a taste for the values on which rules go wrong.

use quickcheck::{Arbitrary, Gen};

use crate::analysis::facts::least_normal;
use crate::ir::{Scalar, Type};

/// Floats that expose most wrong rules, the simplest first.
pub(super) const PLAIN_FLOATS: [f64; 16] = [
    0.0,
    1.0,
    -1.0,
    2.0,
    -2.0,
    0.5,
    -0.5,
    1.5,
    -1.5,
    3.0,
    -3.0,
    0.25,
    -0.0,
    f64::INFINITY,
    f64::NEG_INFINITY,
    f64::NAN,
];
/// Identities of the reals are tried on magnitudes within this power of two, so that precision is never short.
const TAME_EXPONENT: i32 = 20;

/// A seeded source of scalars, rich in signed zeros, denormals, infinities, NaN, masks and shift counts.
pub struct Edges {
    random: Gen,
    tame: bool,
}

impl Edges {
    /// `tame` keeps finite floats of a moderate size.
    pub fn new(seed: u64, tame: bool) -> Self {
        Self { random: Gen::from_size_and_seed(64, seed), tame }
    }

    /// `arbitrary` gives a type's extremes a tenth of the time, which would skew every choice made from it.
    fn bits(&mut self) -> u64 {
        std::iter::repeat_with(|| u64::arbitrary(&mut self.random))
            .find(|bits| !matches!(*bits, 0 | 1 | u64::MAX))
            .unwrap_or(0)
    }

    /// A number below `limit`.
    pub fn below(&mut self, limit: u64) -> u64 {
        self.bits() % limit
    }

    /// One of `items`.
    pub fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        *self.random.choose(items).expect("there is something to choose")
    }

    /// An edge value of the type, or a random one.
    pub fn scalar(&mut self, ty: Type) -> Scalar {
        if ty.is_float() { self.float(ty) } else { self.integer(ty) }
    }

    /// The value, its negation or a neighbour.
    pub fn near(&mut self, value: Scalar) -> Scalar {
        let (bits, negated) = (value.bits, negated(value).bits);
        let moved = Scalar::new(
            value.ty,
            self.pick(&[bits, bits, bits, negated, bits.wrapping_add(1), bits.wrapping_sub(1), !bits]),
        );
        if self.tame && value.ty.is_float() && !is_tame(moved.float()) { value } else { moved }
    }

    /// An `x` such that `x op b` is `a`, for some common operation.
    pub(super) fn solution(&mut self, a: Scalar, b: Scalar) -> Scalar {
        if a.ty.is_float() {
            let (x, y) = (a.float(), b.float());
            return Scalar::from_float(a.ty, self.pick(&[x - y, x + y, x / y, x * y, (x + y) / 2.0]));
        }
        let (x, y) = (a.bits, b.bits);
        // Newton's iteration doubles the correct bits of an odd number's inverse.
        let inverse =
            (0..5).fold(y, |inverse: u64, _| inverse.wrapping_mul(2u64.wrapping_sub(y.wrapping_mul(inverse))));
        let solutions =
            [x.wrapping_sub(y), x.wrapping_add(y), x ^ y, x.wrapping_mul(inverse), x << (y & 63), x >> (y & 63)];
        Scalar::new(a.ty, self.pick(&solutions))
    }

    fn integer(&mut self, ty: Type) -> Scalar {
        let width = u64::from(ty.bits);
        let (power, place) = (1u64 << self.below(width), self.below(width));
        let (sign, byte_place) = (1u64 << (width - 1), place / 8 * 8);
        let bits = match self.below(12) {
            0 => self.pick(&[0, 1, u64::MAX]),
            1 => self.pick(&[sign, sign - 1, sign + 1, u64::MAX - 1]),
            2 => self.below(5),
            3 => self.below(34),
            4 => self.pick(&[7, 8, 15, 16, 24, 31, 32, 33, 40, 48, 56, 63, 64, 65]),
            5 => power,
            6 => self.pick(&[power - 1, power - 1, power + 1, power.wrapping_neg(), !power]),
            7 => self.pick(&[(power - 1) << place, 0xff << byte_place, 0xffff << byte_place]),
            8 => self.bits() & (power - 1),
            9 => self.bits() << place,
            _ => self.bits(),
        };
        Scalar::new(ty, bits)
    }

    /// A float of the size that shaders mostly see.
    pub fn everyday_float(&mut self, ty: Type, signed: bool) -> Scalar {
        let fraction = (self.bits() >> 11) as f64 / (1u64 << 53) as f64;
        let sign = if signed { self.pick(&[1.0, -1.0]) } else { 1.0 };
        Scalar::from_float(ty, sign * fraction * self.pick(&[1.0, 1.0, 4.0, 100.0]))
    }

    fn float(&mut self, ty: Type) -> Scalar {
        let sign = self.pick(&[1.0, -1.0]);
        let greatest = Scalar::new(ty, Scalar::from_float(ty, f64::INFINITY).bits - 1).float();
        let value = match self.below(if self.tame { 7 } else { 12 }) {
            0..=2 => self.pick(&PLAIN_FLOATS),
            3 | 4 => return self.everyday_float(ty, true),
            5 => sign * self.below(20) as f64 / self.pick(&[1.0, 2.0]),
            6 => libm::ldexp(sign, self.below(2 * TAME_EXPONENT as u64) as i32 - TAME_EXPONENT),
            7 => {
                sign * self.pick(&[
                    Scalar::new(ty, 1).float(),
                    least_normal(ty),
                    least_normal(ty) / 2.0,
                    greatest,
                    greatest / 2.0,
                ])
            }
            8 => {
                let limit = self.pick(&[0, 7, 8, 10, 11, 15, 16, 23, 24, 31, 32, 52, 53, 63, 64]);
                return self.near(Scalar::from_float(ty, libm::ldexp(sign, limit)));
            }
            _ => return Scalar::new(ty, self.bits()),
        };
        Scalar::from_float(ty, value)
    }
}

fn is_tame(number: f64) -> bool {
    number == 0.0 || libm::ilogb(number).unsigned_abs() <= 5 * TAME_EXPONENT as u32
}

pub(super) fn negated(value: Scalar) -> Scalar {
    Scalar::new(
        value.ty,
        if value.ty.is_float() { value.bits ^ 1 << (value.ty.bits - 1) } else { value.bits.wrapping_neg() },
    )
}
