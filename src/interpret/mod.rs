//! Running functions on seeded values, to see whether two of them compute the same.
//!
//! Nothing in the skeleton is understood. An instruction's result is a seeded function of its place and of
//! how often it has run, and its operands go into a [`Trace`]. Two programs with one skeleton compute the
//! same if their traces agree.
//!
//! ```
//! use eggshade::interpret::{Tolerance, compare};
//! use eggshade::ir::{Block, Builder, Exit, Function, Leaf, Mode, Op, Terminator, Type};
//!
//! let returning = |op| {
//!     let mut function = Function::default();
//!     let x = function.add_leaf(Type::F32, Leaf::default());
//!     let result = function.graph.op(op, &[x, x], Mode::FREE);
//!     let terminator = Terminator::Exit(Exit::Return, vec![result]);
//!     function.blocks.push(Block { terminator, ..Block::default() });
//!     function
//! };
//! assert!(compare(&returning(Op::Fmin), &returning(Op::Fmax), Tolerance::Exact).is_ok());
//! assert!(compare(&returning(Op::Fadd), &returning(Op::Fmul), Tolerance::Close).is_err());
//! ```

mod compare;
mod machine;
mod samples;
mod session;

pub use compare::{Difference, Fault, SEEDS, Tolerance, compare, compare_runs};
pub use machine::Interpreter;
pub use samples::Random;
pub use session::{Event, Runnable, Session, Trace, run};
