//! The rule language: reading rules, deciding their guards, and building their right sides.
//! `rules/README.md` describes the syntax.

mod builtin;
mod dialect;
mod expression;
mod guard;
mod instantiate;
mod law;
mod parse;
mod part;
mod pattern;
mod reader;
mod rule;
mod set;
mod syntax;
mod typing;
mod upgrade;

pub use dialect::{Dialect, Repertoire};
pub use expression::{Expression, parse_expression, print_expression};
pub use guard::{Bindings, Comparison, Guard, Property, Sort};
pub(crate) use instantiate::Instance;
pub use pattern::{Computed, Helper, Literal, Pattern, VarId};
pub use rule::{Rule, Timing, Variable, freedom_names};
pub use set::{LoadError, RuleSet};
pub(crate) use typing::{Class, Types, Typing};
pub use upgrade::upgrade_hints;
