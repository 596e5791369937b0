//! The rule language: reading rules, deciding their guards, and building their right sides.
//! `rules/README.md` describes the syntax.

mod builtin;
mod expression;
mod guard;
mod instantiate;
mod parse;
mod part;
mod pattern;
mod reader;
mod rule;
mod set;
mod syntax;
mod typing;

pub use expression::{Expression, parse_expression, print_expression};
pub use guard::{Bindings, Comparison, Guard, Property, Sort};
pub(crate) use instantiate::Instance;
pub use pattern::{Computed, Helper, Literal, Pattern, VarId};
pub use rule::{Rule, Variable, freedom_names};
pub use set::{LoadError, RuleSet};
pub(crate) use typing::{Class, Types, Typing};
