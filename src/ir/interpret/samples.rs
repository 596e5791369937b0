//! Seeded numbers, the same on every machine.

use std::hash::{BuildHasher, Hash};

use rustc_hash::FxBuildHasher;

use crate::ir::{Kind, Scalar, Type};

/// A stream of pseudo-random numbers: SplitMix64. Libraries do not promise one stream across their versions.
#[derive(Clone, Debug)]
pub struct Random(u64);

impl Random {
    /// The stream that these numbers name.
    pub fn keyed(key: &[u64]) -> Self {
        key.iter().fold(Self(0), |mut random, part| Self(random.bits() ^ part))
    }

    /// 64 random bits.
    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    /// A number in `0..bound`.
    pub fn below(&mut self, bound: usize) -> usize {
        (self.bits() % bound as u64) as usize
    }

    /// True once in `times`.
    pub fn one_in(&mut self, times: usize) -> bool {
        self.below(times) == 0
    }

    /// One of `choices`.
    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    pub(super) fn between(&mut self, low: f64, high: f64) -> f64 {
        low + (high - low) * f64::from(self.bits() as u32) / f64::from(u32::MAX)
    }
}

/// How many families of inputs there are. Seeds take them in turn.
pub(super) const FAMILIES: u64 = 5;

/// A key for seeded values.
pub(super) fn hash(value: impl Hash) -> u64 {
    Random(FxBuildHasher.hash_one(value)).bits()
}

/// The inputs of one seed. The first families are tame, so that loops end and square roots exist; the last ones hold
/// edge values.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Inputs {
    pub seed: u64,
    /// Results must have the same bits, so inputs may also be NaN, infinite or denormal.
    pub is_exact: bool,
}

impl Inputs {
    pub fn random(self, key: u64) -> Random {
        Random::keyed(&[self.seed, key])
    }

    /// Whether specialization constants have their defaults, which suit the shader's arrays and loops.
    pub fn takes_defaults(self) -> bool {
        (self.seed / FAMILIES).is_multiple_of(2)
    }

    /// The lowest and the highest ordinary float.
    pub fn float_range(self) -> (f64, f64) {
        match self.seed % FAMILIES {
            0 => (0.05, 1.0),
            2 => (0.1, 3.0),
            _ => (-1.5, 1.5),
        }
    }

    /// The one lane that `key` names.
    pub fn sample(self, key: u64, ty: Type) -> Scalar {
        let (random, family, (low, high)) = (&mut self.random(key), self.seed % FAMILIES, self.float_range());
        match ty.kind {
            // Only its identity matters, so it keeps all 64 bits.
            Kind::Opaque => Scalar { ty, bits: random.bits() },
            Kind::Int => Scalar::new(ty, integer(random, ty, family)),
            Kind::Float => match family {
                3 if !random.one_in(4) => Scalar::from_float(ty, random.pick(&[0.0, 0.0, 1.0, -1.0, 0.5, 2.0])),
                4 if self.is_exact && random.one_in(2) => extreme_float(random, ty),
                _ => Scalar::from_float(ty, random.between(low, high)),
            },
        }
    }
}

fn integer(random: &mut Random, ty: Type, family: u64) -> u64 {
    let sign = 1 << (ty.bits - 1);
    match family {
        0 => random.bits() % 4,
        2 => 1 + random.bits() % 40,
        3 => (random.bits() % 15).wrapping_sub(7),
        4 if random.one_in(2) => random.pick(&[0, 1, u64::MAX, sign, sign - 1, 0x80, 0xff, 0x8000, ty.bits.into()]),
        _ => random.bits(),
    }
}

fn extreme_float(random: &mut Random, ty: Type) -> Scalar {
    let any = Scalar::new(ty, random.bits()).float();
    let smallest = Scalar::new(ty, 1).float();
    Scalar::from_float(ty, random.pick(&[0.0, -0.0, f64::NAN, f64::INFINITY, f64::NEG_INFINITY, smallest, any]))
}

/// How many last places a nudge can move a float. A few, as a regrouped computation errs.
const NUDGE_ULPS: u64 = 4;

/// A finite float other than zero, moved by a few last places; anything else unchanged.
pub(super) fn nudged(random: &mut Random, scalar: Scalar) -> Scalar {
    let magnitude = scalar.bits & Scalar::mask(scalar.ty.bits.saturating_sub(1));
    if !scalar.ty.is_float() || magnitude == 0 || !scalar.float().is_finite() {
        return scalar;
    }
    let moved = (magnitude + random.bits() % (2 * NUDGE_ULPS + 1)).saturating_sub(NUDGE_ULPS);
    Scalar::new(scalar.ty, scalar.bits - magnitude + moved)
}
