//! Optimizes one module with the default settings, and prints the gain.
//!
//! `cargo run --example optimize`

use eggshade::Options;

pub fn main() -> Result<(), eggshade::Error> {
    let words = eggshade::words_of(include_bytes!("shaders/mesh.vert.spv"))?;
    let (optimized, outcome) = eggshade::optimize(&words, &Options::default())?;
    println!("{} words in, {} words out", words.len(), optimized.len());
    println!("{:.0} instructions before, {:.0} after", outcome.before.instructions, outcome.after.instructions);
    Ok(())
}
