//! Operands as values of the graph. A `mov`, a `vecN` or a constant is only a list of lanes until something
//! uses it, and so takes the kind that its user wants.

use smallvec::SmallVec;

use super::syntax::Literal;
use crate::ir::{Builder, Graph, Kind, Mode, Op, Scalar, Swizzle, Type, Value};

/// Where one lane of a definition comes from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lane {
    Literal(Literal),
    Of(Value, u8),
}

pub type Lanes = SmallVec<[Lane; 4]>;

/// Each lane of a value.
pub fn lanes_of(graph: &Graph, value: Value) -> Lanes {
    (0..graph.ty(value).lanes).map(|lane| Lane::Of(value, lane)).collect()
}

/// The one value that all lanes come from, and their places in it.
pub fn single_source(lanes: &[Lane]) -> Option<(Value, Swizzle)> {
    let Lane::Of(source, _) = lanes[0] else { return None };
    let place = |lane: &Lane| match *lane {
        Lane::Of(value, lane) if value == source => Some(lane),
        _ => None,
    };
    Some((source, lanes.iter().map(place).collect::<Option<_>>()?))
}

/// At most four lanes as one value, with lanes of type `ty`.
pub fn gather(graph: &mut Graph, lanes: &[Lane], ty: Type) -> Value {
    if let Some((source, places)) = single_source(lanes) {
        let picked = graph.swizzle(source, &places);
        return convert(graph, picked, ty);
    }
    let scalars = lanes.iter().map(|&lane| match lane {
        Lane::Literal(literal) => graph.constant(literal.scalar(ty)),
        lane => gather(graph, &[lane], ty),
    });
    let scalars: SmallVec<[Value; 4]> = scalars.collect();
    graph.vec(&scalars)
}

/// The same bits as another kind. A boolean that the text keeps in a word is 0 or -1 there.
fn convert(graph: &mut Graph, value: Value, to: Type) -> Value {
    let from = graph.ty(value).scalar();
    if from == to {
        value
    } else if from.is_bool() {
        let one = graph.op(Op::B2i32, &[value], Mode::FREE);
        let word = graph.op(Op::Ineg, &[one], Mode::FREE);
        convert(graph, word, to)
    } else if to.is_bool() {
        let word = convert(graph, value, Type::int(from.bits));
        let zero = graph.constant(Scalar::new(Type::int(from.bits), 0));
        graph.op(Op::Ine, &[word, zero], Mode::FREE)
    } else {
        graph.op(Op::Bitcast, &[value], Mode::FREE)
    }
}

impl Literal {
    /// The literal as one lane of `ty`.
    pub fn scalar(self, ty: Type) -> Scalar {
        let bits = match self {
            Self::Bits(bits) if ty.is_bool() => u64::from(bits != 0),
            Self::Bits(bits) => bits,
            Self::Boolean(holds) => u64::from(holds).wrapping_neg(),
            Self::Whole(whole) if ty.kind == Kind::Int => whole as u64,
            Self::Whole(whole) => Scalar::from_float(ty, whole as f64).bits,
            Self::Float(real) => Scalar::from_float(Type::float(ty.bits), real).bits,
        };
        Scalar::new(ty, bits)
    }

    /// Whether `bits` bits can hold it.
    pub fn fits(self, bits: u8) -> bool {
        match self {
            Self::Bits(pattern) => pattern <= Scalar::mask(bits),
            Self::Whole(whole) => (-1 << (bits - 1)..1 << bits).contains(&whole),
            Self::Float(_) => bits >= 16,
            Self::Boolean(_) => true,
        }
    }
}
