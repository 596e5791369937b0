//! How close local search comes to the integer program's optimum, in the e-graphs of `--effort high`.
//!
//! `cargo bench --bench optimum -- DIRECTORY`.

mod common;

use std::error::Error;

use eggshade::internals::egraph::extract::Optimality;
use eggshade::internals::pipeline::{Effort, Options};
use eggshade::{Emit, Program};

fn main() -> Result<(), Box<dyn Error>> {
    let options = Options { effort: Effort::High, ..Options::default() };
    let excess = |found: Optimality| 100.0 * (found.searched - found.optimal) / found.optimal.max(f64::MIN_POSITIVE);
    let (files, mut total, mut excesses) = (common::modules()?, Optimality::default(), Vec::new());
    for file in &files {
        let found = Program::parse(&std::fs::read(file)?)?.optimize(Emit::Spirv, &options)?.outcome.optimality;
        total += found;
        excesses.push(excess(found));
    }
    let finished = 100.0 * total.searched / (total.searched + total.unfinished);
    println!("{} modules; the integer program finished on {finished:.0}% of their cost", files.len());
    println!("there, local search paid {:.3}% more in all", excess(total));
    let (over, worst) =
        (excesses.iter().filter(|&&excess| excess > 1.0).count(), excesses.iter().fold(0.0, |a, &b| b.max(a)));
    println!("{over} modules are over 1%; the worst is {worst:.1}%");
    Ok(())
}
