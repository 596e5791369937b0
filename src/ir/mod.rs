//! The intermediate form: SSA, in which effects and control flow stay in order in a skeleton, and pure
//! arithmetic floats free in a hash-consed [`Graph`].

mod builder;
mod cfg;
mod compound;
mod eval;
mod function;
mod graph;
mod liveness;
mod mode;
mod node;
mod op;
mod op_set;
mod order;
mod point;
mod scalar;
mod schedule;
mod signature;
mod types;
mod verify;

pub use builder::Builder;
pub use cfg::Cfg;
pub(crate) use cfg::reverse_postorder;
pub(crate) use compound::expand_compounds;
pub use compound::{expand, scalarize};
pub use eval::{Lanes, evaluate, evaluate_lane};
pub(crate) use eval::{evaluate_rest, evaluate_splats};
pub use function::{
    Block, BlockId, Definition, Exit, Function, Hint, Inst, InstKind, Leaf, Memory, Merge, Origin, Phi, Shader, Slot,
    Stage, Terminator,
};
pub use graph::Graph;
pub use mode::{Freedoms, Mode};
pub(crate) use node::lane_letters;
pub use node::{Node, Swizzle, Value};
pub use op::{Op, Properties};
pub(crate) use op_set::OpSet;
pub use order::Order;
pub(crate) use point::Point;
pub use scalar::Scalar;
pub use schedule::{Schedule, Step};
pub use signature::{Operand, Shape, Signature};
pub use types::{Kind, Type};
pub use verify::{Malformed, verify};

/// A number that looks random, and follows from a seed and an index.
pub(crate) fn noise(seed: u64, index: u32) -> u64 {
    std::hash::BuildHasher::hash_one(&rustc_hash::FxBuildHasher, (seed, index)) >> 20
}
