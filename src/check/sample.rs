//! Drawing inputs, with a taste for the values on which rules go wrong.

use quickcheck::{Arbitrary, Gen};

use super::case::Case;
use crate::facts::least_normal;
use crate::ir::{Freedoms, Scalar, Type};
use crate::rules::Pattern;

/// Floats that expose most wrong rules, the simplest first.
const PLAIN_FLOATS: [f64; 16] = [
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

/// A seeded source of inputs for one case.
pub(super) struct Sampler<'a> {
    random: Gen,
    case: &'a Case<'a>,
    tame: bool,
    /// The rule's own constants at each input's type.
    constants: Vec<Vec<Scalar>>,
    /// An input that met the guard. Its neighbours are likelier to than a fresh one is.
    last_met: Option<Vec<Scalar>>,
}

impl<'a> Sampler<'a> {
    pub fn new(case: &'a Case<'a>, needs: Freedoms, seed: u64) -> Self {
        let rule = case.rule;
        let parts = [&rule.lhs, &rule.rhs].into_iter().chain(rule.guard.patterns()).flat_map(Pattern::parts);
        let literals: Vec<_> =
            parts.filter_map(|part| if let Pattern::Literal(it) = part { Some(*it) } else { None }).collect();
        let at = |ty: Type| -> Vec<Scalar> {
            // A constant of the other kind can reach an input through a conversion or a bit cast.
            let other = if ty.is_float() { Type::int(ty.bits) } else { Type::float(ty.bits.max(16)) };
            let foreign = literals.iter().filter_map(|literal| literal.at(other)).flat_map(|value| {
                let converted = if ty.is_float() {
                    Scalar::from_float(ty, value.signed() as f64).bits
                } else {
                    value.float() as i64 as u64
                };
                [value.bits, converted].map(|bits| Scalar::new(ty, bits))
            });
            literals.iter().filter_map(|literal| literal.at(ty)).flat_map(|own| [own; 4]).chain(foreign).collect()
        };
        let (random, tame) = (Gen::from_size_and_seed(64, seed), needs.contains(Freedoms::REASSOC));
        Self { random, case, tame, constants: case.inputs.iter().map(|&ty| at(ty)).collect(), last_met: None }
    }

    pub fn remember(&mut self, sample: Vec<Scalar>) {
        self.last_met = Some(sample);
    }

    pub fn draw(&mut self) -> Vec<Scalar> {
        let nearby = self.below(2) == 0;
        if let Some(mut sample) = self.last_met.clone().filter(|sample| nearby && !sample.is_empty()) {
            for _ in 0..=self.below(2) {
                let index = self.below(sample.len() as u64) as usize;
                sample[index] = self.scalar(index, &sample);
            }
            return sample;
        }
        // With many inputs, one of them would nearly always be NaN or fail the guard.
        let (style, mut sample) = (self.below(6), Vec::new());
        for ty in &self.case.types {
            let splat = self.below(3) == 0;
            for lane in 0..ty.size() {
                let value = match style {
                    _ if splat && lane > 0 => sample[sample.len() - 1],
                    0 if ty.is_float() => Scalar::from_float(*ty, self.pick(&PLAIN_FLOATS)),
                    1 if ty.is_float() => self.everyday_float(*ty, false),
                    2 if ty.is_float() => self.everyday_float(*ty, true),
                    _ => self.scalar(sample.len(), &sample),
                };
                sample.push(value);
            }
        }
        sample
    }

    /// `arbitrary` gives a type's extremes a tenth of the time, which would skew every choice made from it.
    fn bits(&mut self) -> u64 {
        std::iter::repeat_with(|| u64::arbitrary(&mut self.random))
            .find(|bits| !matches!(*bits, 0 | 1 | u64::MAX))
            .unwrap_or(0)
    }

    fn below(&mut self, limit: u64) -> u64 {
        self.bits() % limit
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        *self.random.choose(items).expect("there is something to choose")
    }

    /// A value for input `index`, perhaps related to one of `others`.
    fn scalar(&mut self, index: usize, others: &[Scalar]) -> Scalar {
        let ty = self.case.inputs[index];
        let others: Vec<Scalar> = others.iter().copied().filter(|other| other.ty == ty).collect();
        let constants = std::mem::take(&mut self.constants[index]);
        let value = match self.below(10) {
            0 | 1 if !constants.is_empty() => {
                let constant = self.pick(&constants);
                self.near(constant)
            }
            2 if !others.is_empty() => {
                let other = self.pick(&others);
                self.near(other)
            }
            3 if !constants.is_empty() => {
                let known = [&constants[..], &others].concat();
                let (a, b) = (self.pick(&constants), self.pick(&known));
                self.solution(a, b)
            }
            _ => self.fresh(ty),
        };
        self.constants[index] = constants;
        value
    }

    /// An edge value of the type, or a random one.
    fn fresh(&mut self, ty: Type) -> Scalar {
        if ty.is_float() { self.float(ty) } else { self.integer(ty) }
    }

    fn near(&mut self, value: Scalar) -> Scalar {
        let sign = 1 << (value.ty.bits - 1);
        let (bits, negated) =
            (value.bits, if value.ty.is_float() { value.bits ^ sign } else { value.bits.wrapping_neg() });
        let moved = Scalar::new(
            value.ty,
            self.pick(&[bits, bits, bits, negated, bits.wrapping_add(1), bits.wrapping_sub(1), !bits]),
        );
        if self.tame && value.ty.is_float() && !is_tame(moved.float()) { value } else { moved }
    }

    /// An `x` such that `x op b` is `a`, for some common operation.
    fn solution(&mut self, a: Scalar, b: Scalar) -> Scalar {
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

    fn everyday_float(&mut self, ty: Type, signed: bool) -> Scalar {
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

/// Input number `number` of all there are.
pub(super) fn numbered(inputs: &[Type], mut number: u64) -> Vec<Scalar> {
    let next = |&ty: &Type| {
        let value = Scalar::new(ty, number);
        number >>= ty.bits;
        value
    };
    inputs.iter().map(next).collect()
}

/// Values that read more easily than this one, the simplest first.
pub(super) fn simpler(value: Scalar) -> Vec<Scalar> {
    if !value.ty.is_float() {
        let smaller = value.signed().shrink().map(|number| Scalar::new(value.ty, number as u64));
        let plain = (0..4).chain([u64::MAX]).map(|bits| Scalar::new(value.ty, bits));
        let rank = |scalar: &Scalar| (scalar.signed().unsigned_abs(), scalar.signed() < 0);
        return plain.chain(smaller).filter(|candidate| rank(candidate) < rank(&value)).collect();
    }
    let plain = PLAIN_FLOATS.map(|number| Scalar::from_float(value.ty, number));
    if let Some(rank) = plain.iter().position(|candidate| candidate.same(value)) {
        return plain[..rank].to_vec();
    }
    let text = |scalar: &Scalar| scalar.to_string().len();
    let rounded = (0..8).filter_map(|digits| format!("{:.digits$e}", value.float()).parse().ok());
    let rounded =
        rounded.map(|number| Scalar::from_float(value.ty, number)).filter(|candidate| text(candidate) < text(&value));
    plain.into_iter().filter(|candidate| candidate.float().is_finite()).chain(rounded).collect()
}
