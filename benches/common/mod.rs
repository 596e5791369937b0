//! What the benchmarks that take a directory share.

use std::error::Error;
use std::path::PathBuf;

/// The `.spv` files under the directory on the command line, or under `examples/shaders`.
pub fn modules() -> Result<Vec<PathBuf>, Box<dyn Error>> {
    let directory = std::env::args().skip(1).find(|argument| !argument.starts_with('-'));
    let entries = walkdir::WalkDir::new(directory.as_deref().unwrap_or("examples/shaders")).sort_by_file_name();
    let mut files: Vec<PathBuf> =
        entries.into_iter().map(|entry| Ok(entry?.into_path())).collect::<walkdir::Result<_>>()?;
    files.retain(|path| path.extension().is_some_and(|extension| extension == "spv"));
    if files.is_empty() { Err("no .spv files there".into()) } else { Ok(files) }
}
