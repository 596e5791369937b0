use std::{env, error::Error, fs, path::Path};

use eggshade::{Emit, Options, Program};

fn main() -> Result<(), Box<dyn Error>> {
    let input = "../shaders/mesh.vert.spv";
    println!("cargo::rerun-if-changed={input}");
    let program = Program::parse(&fs::read(input)?)?;
    let optimized = program.optimize(Emit::Spirv, &Options::default())?;
    for warning in &optimized.outcome.warnings {
        println!("cargo::warning={input}: {warning}");
    }
    let output = Path::new(&env::var("OUT_DIR")?).join("mesh.vert.spv");
    fs::write(output, optimized.bytes)?;
    Ok(())
}
