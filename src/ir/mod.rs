//! The intermediate form: SSA, in which effects and control flow stay in order in a skeleton, and pure
//! arithmetic floats free in a hash-consed [`Graph`].

mod block;
mod builder;
mod cfg;
mod compact;
mod compound;
mod data;
mod edit;
mod eval;
mod function;
mod globals;
mod graph;
mod inst;
pub mod interpret;
mod liveness;
mod mode;
mod node;
mod op;
mod op_set;
mod order;
mod parts;
mod point;
mod print;
mod rematerialize;
mod scalar;
mod schedule;
mod signature;
mod structure;
mod types;
mod verify;
mod watches;

pub use block::{Block, BlockId, Exit, Hint, Merge, Phi, Terminator};
pub use builder::Builder;
pub use cfg::Cfg;
pub(crate) use cfg::reverse_postorder;
pub(crate) use compact::rebuild;
pub(crate) use compound::expand_compounds;
pub use compound::{expand, scalarize};
pub use data::{DataType, Length, Member, Qualifiers, Space, TypeId, Types};
pub use edit::Editor;
pub use eval::{Lanes, evaluate, evaluate_lane};
pub(crate) use eval::{evaluate_rest, evaluate_splats};
pub use function::{Definition, Function, Leaf, Linkage, Origin, Shader, Slot, Stage};
pub use globals::{
    BuiltIn, Constant, ConstantId, Contents, Foreign, ForeignId, Global, Globals, Line, LineId, Variable, VariableId,
    Word,
};
pub use graph::Graph;
pub use inst::{Action, Inst, InstKind, Memory};
pub use mode::{Freedoms, Mode};
pub(crate) use node::lane_letters;
pub use node::{Node, Swizzle, Value};
pub use op::{Op, Properties};
pub(crate) use op_set::OpSet;
pub use order::Order;
pub use point::Point;
pub use print::print;
pub use scalar::Scalar;
pub use schedule::{Schedule, Step};
pub use signature::{Operand, Shape, Signature};
pub use structure::Structure;
pub use types::{Kind, Type};
pub use verify::{Malformed, verify};
pub use watches::Watch;

/// A number that looks random, and follows from a seed and an index.
pub(crate) fn noise(seed: u64, index: u32) -> u64 {
    std::hash::BuildHasher::hash_one(&rustc_hash::FxBuildHasher, (seed, index)) >> 20
}
