//! Optimizes with a cost model, a rule and a vectorizer filter of one's own, and prints the listing.
//!
//! `cargo run --example custom`

use std::error::Error;
use std::sync::Arc;

use eggshade::{Emit, Op, Options, Program, RuleSet, Target, screen};

const MODEL: &str = r#"
extends = "hsw"
objective = "cycles"
"#;

const RULE: &str = "(rule my-floor-of-ceiling (ffloor (fceil ?a)) (fceil ?a))";

pub fn main() -> Result<(), Box<dyn Error>> {
    let mut rules = RuleSet::builtin();
    screen(rules.add_text("mine", RULE)?)?;

    let mut options = Options::new(Target::parse("my-gpu", MODEL)?, rules);
    // This GPU computes reciprocals one lane at a time.
    options.vectorize_filter = Some(Arc::new(|first, _second| first.op != Op::Frcp));

    let program = Program::parse(include_bytes!("shaders/mesh.vert.spv"))?;
    print!("{}", String::from_utf8(program.optimize(Emit::Asm, &options)?.bytes)?);
    Ok(())
}
