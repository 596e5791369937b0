use std::{env, error::Error, fs, path::Path};

fn main() -> Result<(), Box<dyn Error>> {
    let input = "../shaders/mesh.vert.spv";
    println!("cargo::rerun-if-changed={input}");
    let optimized = eggshade::Program::parse(&fs::read(input)?)?.optimize(&eggshade::Options::default());
    let output = Path::new(&env::var("OUT_DIR")?).join("mesh.vert.spv");
    fs::write(output, optimized.emit(eggshade::Emit::Spirv)?)?;
    Ok(())
}
