//! Each folder of `src/` uses only those that come before it in the table of docs/architecture.md.

use std::fs;

#[test]
fn no_folder_uses_a_later_one() {
    let table = include_str!("../docs/architecture.md").split("| Folder | Its job |").nth(1).unwrap();
    let rows = table.lines().skip(2).take_while(|row| row.starts_with('|'));
    let folders: Vec<&str> = rows.map(|row| row.split('`').nth(1).unwrap()).collect();
    for file in walkdir::WalkDir::new("src").min_depth(2) {
        let path = file.unwrap().into_path();
        let folder = path.iter().nth(1).unwrap();
        let place = folders.iter().position(|&it| it == folder).unwrap_or_else(|| panic!("{folder:?} is not listed"));
        if path.is_file() {
            let text = fs::read_to_string(&path).unwrap();
            for line in text.lines().filter(|line| !line.trim_start().starts_with("//")) {
                let uses = |later: &&str| line.contains(&format!("crate::{later}"));
                assert!(!folders[place + 1..].iter().any(uses), "{}: {line}", path.display());
            }
        }
    }
}
