//! Reads `rules/*.rules`, so that a new file is compiled in without a change to any other, and so that a
//! process can find each rule without reading the text.

#[path = "src/rules/reader.rs"]
mod reader;

use std::error::Error;
use std::path::Path;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=rules");
    let mut files = Vec::new();
    for entry in fs::read_dir("rules")? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        if name.ends_with(".rules") {
            let text = fs::read_to_string(Path::new("rules").join(&name))?;
            let items = reader::read(&text).map_err(|reader::Mistake { message, span }| {
                format!("rules/{name}:{}: {message}", text[..span.start].split('\n').count())
            })?;
            files.push((name, text, items));
        }
    }
    files.sort();
    let files: String = files.iter().map(|(name, text, items)| format!("({name:?}, {text:?}, &{items:?}),")).collect();
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("rule_files.rs"), format!("&[{files}]"))?)
}
