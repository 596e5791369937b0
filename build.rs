//! Lists `rules/*.rules`, so that a new file is compiled in without a change to any other.

use std::path::{Path, PathBuf};

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=rules");
    let mut paths: Vec<PathBuf> =
        std::fs::read_dir("rules")?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<_>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "rules"));
    paths.sort();
    let entries = paths
        .iter()
        .filter_map(|path| path.file_name()?.to_str())
        .map(|name| format!("({name:?}, include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/rules/\", {name:?}))),"));
    let list = format!("&[{}]", entries.collect::<String>());
    std::fs::write(Path::new(&std::env::var_os("OUT_DIR").expect("cargo sets it")).join("rule_files.rs"), list)
}
