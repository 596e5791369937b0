//! What is known about a value without running the shader: constant, range, known bits, uniformity.
//!
//! ```text
//! fsat(x) * 255.0     in [0, 255], never NaN
//! (i >> 24) << 2      in [0, 1020], two low bits clear
//! ```
//!
//! Facts hold for every lane. They follow from IEEE arithmetic alone and never from a float freedom, so a
//! `max(x, 0)` that scrubs a NaN is not taken for a needless clamp.

mod float;
mod integer;

use smallvec::SmallVec;

use crate::ir::{Graph, Node, Op, Scalar, Type, Value, evaluate_splats};
pub use float::Interval;
pub(crate) use float::least_normal;

/// How often merging may narrow one value's range. An e-graph has cycles, around which a range could
/// otherwise shrink by one step a turn; real chains of merges settle in two or three.
const MAX_NARROWINGS: u8 = 8;

/// How many operations deep [`Facts::nearby`] looks: enough for a masked, scaled and offset index.
const NEARBY_DEPTH: u32 = 4;

bitflags::bitflags! {
    /// Each is a claim, so merging equal values unites them and mixing lanes intersects them.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    struct Claims: u8 {
        const CONSTANT = 1;
        const UNIFORM = 1 << 1;
        const NOT_NAN = 1 << 2;
        const INTEGRAL = 1 << 3;
        const POWER_OF_TWO = 1 << 4;
    }
}

/// What holds for every lane of a value.
#[derive(Clone, Copy, Debug)]
pub struct Facts {
    ty: Type,
    claims: Claims,
    narrowings: u8,
    /// The unsigned range of an integer, or the [`Interval::keys`] of a float's values other than NaN.
    low: u64,
    high: u64,
    /// The bits that are known to be clear, and to be set.
    zeros: u64,
    ones: u64,
}

/// Two different constants were said to be equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the constants {0} and {1} were found equal")]
pub struct Clash(pub Scalar, pub Scalar);

impl PartialEq for Facts {
    fn eq(&self, other: &Self) -> bool {
        let knowledge = |facts: &Self| (facts.claims, facts.low, facts.high, facts.zeros, facts.ones);
        knowledge(self) == knowledge(other)
    }
}

impl Facts {
    /// Nothing but the type.
    pub fn unknown(ty: Type) -> Self {
        let (low, high) = if ty.is_float() { Interval::ALL.keys() } else { (0, Scalar::mask(ty.bits)) };
        let claims = if ty.is_float() { Claims::empty() } else { Claims::NOT_NAN | Claims::INTEGRAL };
        Self { ty: ty.scalar(), claims, narrowings: 0, low, high, zeros: 0, ones: 0 }
    }

    /// A constant, in every lane.
    pub fn exactly(value: Scalar) -> Self {
        let mut claims = Claims::all();
        let (mut low, mut high) = (value.bits, value.bits);
        if value.ty.is_float() {
            let number = value.float();
            (low, high) = Interval::point(number).keys();
            claims.set(Claims::NOT_NAN, !number.is_nan());
            claims.set(Claims::INTEGRAL, number.is_nan() || number.floor() == number);
            claims.set(Claims::POWER_OF_TWO, float::is_power_of_two(value));
        } else {
            claims.set(Claims::POWER_OF_TWO, value.bits.is_power_of_two());
        }
        let zeros = !value.bits & Scalar::mask(value.ty.bits);
        Self { ty: value.ty, claims, narrowings: 0, low, high, zeros, ones: value.bits }
    }

    /// The facts of a node, from the type and facts of each operand. Equal operands should have equal ids,
    /// so that a square is seen. Nothing is known of an input: see [`Facts::with_uniform`].
    pub fn of(node: &Node, operands: &[(Type, &Facts)]) -> Self {
        let facts = match node.op {
            Op::Const => return Self::exactly(Scalar::new(node.ty, node.imm)),
            Op::Input | Op::Undef => return Self::unknown(node.ty),
            Op::Swizzle | Op::Column | Op::Ftranspose => return Self { narrowings: 0, ..*operands[0].1 },
            Op::Vec | Op::Mat => return operands.iter().fold(*operands[0].1, |all, (_, lane)| all.join(lane)),
            Op::Bcsel => match operands[0].1.truth() {
                Some(taken) => return Self { narrowings: 0, ..*operands[if taken { 1 } else { 2 }].1 },
                None => operands[1].1.join(operands[2].1).varying(),
            },
            _ => match fold(node, operands) {
                Some(value) => return Self::exactly(value),
                None if node.ty.is_float() => float::result(node, operands),
                None => integer::result(node, operands),
            },
        };
        facts.with_uniform(facts.is_constant() || operands.iter().all(|(_, operand)| operand.is_uniform()))
    }

    /// The facts of a leaf with these bounds on its lanes, or of a swizzle of one. `None` unless each lane has a bound.
    pub fn of_bounded(node: &Node, at_most: [Option<u32>; 4]) -> Option<Self> {
        let lanes = node.swizzle().unwrap_or_else(|| (0..node.ty.lanes).collect());
        let highest = lanes.iter().try_fold(0, |most, &lane| Some(most.max((*at_most.get(usize::from(lane))?)?)))?;
        Some(if node.ty.is_float() {
            float::up_to(node.ty, highest.into())
        } else {
            Self::up_to(node.ty, highest.into())
        })
    }

    /// What the last few operations of a value tell, in a time that does not grow with the graph.
    pub fn nearby(graph: &Graph, value: Value) -> Self {
        fn within(graph: &Graph, value: Value, depth: u32) -> Facts {
            let node = &graph[value];
            if depth == 0 && !node.op.is_leaf() {
                return Facts::unknown(node.ty);
            }
            let known: SmallVec<[Facts; 4]> = node.args().iter().map(|&arg| within(graph, arg, depth - 1)).collect();
            let operands: SmallVec<[_; 4]> = node.args().iter().map(|&arg| graph[arg].ty).zip(&known).collect();
            Facts::of(node, &operands)
        }
        within(graph, value, NEARBY_DEPTH)
    }

    /// The same facts, for a value that is, or is not, the same in all invocations.
    pub fn with_uniform(mut self, uniform: bool) -> Self {
        self.claims.set(Claims::UNIFORM, uniform);
        self
    }

    /// What holds for a vector with lanes of both kinds.
    pub fn join(&self, other: &Self) -> Self {
        Self {
            ty: self.ty,
            claims: self.claims & other.claims,
            narrowings: 0,
            low: self.low.min(other.low),
            high: self.high.max(other.high),
            zeros: self.zeros & other.zeros,
            ones: self.ones & other.ones,
        }
    }

    /// Adds what is known of an equal value, and says whether that was news. It is news only a bounded
    /// number of times. Facts that contradict those already held are ignored, unless both are constants.
    pub fn meet(&mut self, other: &Self) -> Result<bool, Clash> {
        let before = *self;
        match (self.constant(), other.constant()) {
            (Some(ours), Some(theirs)) if !ours.same(theirs) => return Err(Clash(ours, theirs)),
            (Some(_), _) => return Ok(false),
            (None, Some(theirs)) => *self = Self::exactly(theirs),
            (None, None) => {
                let (low, high) = (self.low.max(other.low), self.high.min(other.high));
                if low <= high && (low, high) != (self.low, self.high) && self.narrowings < MAX_NARROWINGS {
                    (self.low, self.high, self.narrowings) = (low, high, self.narrowings + 1);
                }
                let (zeros, ones) = (self.zeros | other.zeros, self.ones | other.ones);
                if zeros & ones == 0 {
                    (self.zeros, self.ones) = (zeros, ones);
                }
                self.claims |= other.claims;
                *self = self.constant().map_or(*self, Self::exactly);
            }
        }
        Ok(*self != before)
    }

    /// The constant in every lane, if there is one.
    pub fn constant(&self) -> Option<Scalar> {
        let all_known = self.ty.bits > 0 && self.zeros | self.ones == Scalar::mask(self.ty.bits);
        all_known.then_some(Scalar { ty: self.ty, bits: self.ones })
    }

    /// Whether every lane is a constant, not necessarily the same one.
    pub fn is_constant(&self) -> bool {
        self.claims.contains(Claims::CONSTANT)
    }

    /// Whether all invocations see the same value.
    pub fn is_uniform(&self) -> bool {
        self.claims.contains(Claims::UNIFORM)
    }

    /// Whether a lane could be NaN.
    pub fn may_be_nan(&self) -> bool {
        !self.claims.contains(Claims::NOT_NAN)
    }

    /// Whether every lane is NaN.
    pub fn is_nan(&self) -> bool {
        self.low > self.high
    }

    /// Whether rounding changes no lane: each is a whole number, infinite or NaN.
    pub fn is_integral(&self) -> bool {
        self.claims.contains(Claims::INTEGRAL)
    }

    /// For an integer, whether exactly one bit is set; for a float, whether it is normal and ±2ⁿ.
    pub fn is_power_of_two(&self) -> bool {
        self.claims.contains(Claims::POWER_OF_TWO)
    }

    /// The values of a float, apart from NaN.
    pub fn interval(&self) -> Interval {
        Interval::from_keys(self.low, self.high)
    }

    /// The value of a boolean, if it is known.
    pub fn truth(&self) -> Option<bool> {
        self.constant().map(|value| value.bits != 0)
    }

    /// Whether a lane could hold `value`.
    pub fn allows(&self, value: Scalar) -> bool {
        let exact = Self::exactly(value);
        let claimed = self.claims - Claims::CONSTANT - Claims::UNIFORM;
        let bits_agree = value.bits & self.zeros == 0 && !value.bits & self.ones == 0;
        exact.claims.contains(claimed)
            && (value.is_nan() || (bits_agree && self.low <= exact.low && exact.high <= self.high))
    }

    /// The same bounds, for a value that is chosen at run time.
    pub(crate) fn varying(mut self) -> Self {
        self.claims.set(Claims::CONSTANT, self.constant().is_some());
        self
    }

    /// The same bounds, for a value that rules may not treat as a constant.
    pub(crate) fn hiding_constant(mut self) -> Self {
        self.claims.remove(Claims::CONSTANT);
        self
    }
}

/// The value of a node whose operands are each one constant in all lanes.
fn fold(node: &Node, operands: &[(Type, &Facts)]) -> Option<Scalar> {
    let mut constants = SmallVec::<[Scalar; 3]>::new();
    for (_, facts) in operands {
        constants.push(facts.constant()?);
    }
    evaluate_splats(node, operands.iter().map(|(ty, _)| *ty), &constants)
}

/// Whether a node is a shift of SPIR-V whose count may reach the width, given the facts of any operand. Its
/// result is then undefined, where rules take NIR's meaning, so no rule may match it: `(1 << n) * a` would become equal
/// to `a << (n & 31)`, and could be chosen for it.
pub fn may_overshift<'a>(node: &Node, facts_of: impl FnOnce(Value) -> &'a Facts) -> bool {
    node.op.is_shift() && node.imm == Node::COUNT_IN_RANGE && !facts_of(node.args()[1]).is_below(node.ty.bits.into())
}
