//! The manual's commands and the examples, run as they are printed.
//!
//! A page's fenced blocks are taken in order, in one scratch directory:
//!
//! | Fence | What happens |
//! |---|---|
//! | `sh` | It must succeed |
//! | `sh fails` | It must end with status 1 |
//! | `sh no-run` | It needs a GPU or the user's files, so only `eggshade`'s flags are checked |
//! | `... file=NAME` | It is saved under that name |
//! | `... from=PATH` | It must be a part of that file of the repository |
#![cfg(all(feature = "vulkan", feature = "wgsl", unix))]

mod common;
#[path = "../examples/custom.rs"]
mod custom;
#[path = "../examples/optimize.rs"]
mod optimize;

use std::fs;
use std::path::{Path, PathBuf};

use common::Scratch;

/// `cargo run` stands for the binary that is under test. Cargo's other commands are CI's to run.
const CARGO: &str = r#"cargo() { if [[ $* == "run --release -- "* ]]; then eggshade "${@:4}"; fi; }"#;

/// Outside programs that a page may call. Where one is missing, the rest of that page is skipped.
const PROGRAMS: [&str; 8] =
    ["dot", "glslangValidator", "glslc", "spirv-as", "spirv-dis", "spirv-opt", "spirv-val", "z3"];

fn pages() -> Vec<PathBuf> {
    let mut pages: Vec<PathBuf> = fs::read_dir("docs").unwrap().map(|entry| entry.unwrap().path()).collect();
    pages.extend(["README.md", "CHANGELOG.md", "rules/README.md"].map(PathBuf::from));
    pages.retain(|page| page.extension().is_some_and(|extension| extension == "md"));
    pages.sort();
    pages
}

/// Each block's fence words and text.
fn blocks(page: &str) -> impl Iterator<Item = (Vec<&str>, String)> {
    page.split("\n```").skip(1).step_by(2).map(|block| {
        let (fence, body) = block.split_once('\n').unwrap_or((block, ""));
        (fence.split([' ', ',']).collect(), format!("{body}\n"))
    })
}

/// The block's calls of `eggshade`, with `--help` in the place of any pipe, redirection or comment.
fn flags_only(block: &str) -> String {
    let joined = block.replace("\\\n", " ");
    let calls = joined.lines().filter(|line| line.starts_with("eggshade "));
    let bare =
        |call: &str| [" |", " >", " #"].iter().fold(call, |call, end| call.split(end).next().unwrap()).to_owned();
    calls.map(|call| bare(call) + " --help\n").collect()
}

fn run_page(page: &Path) {
    let scratch = Scratch::new();
    for directory in ["examples", "rules", "cost-models"] {
        scratch.copy(directory, directory);
    }
    for (fence, body) in blocks(&fs::read_to_string(page).unwrap()) {
        let value = |key: &str| fence.iter().find_map(|word| word.strip_prefix(key));
        if let Some(name) = value("file=") {
            scratch.write(name, &body);
        } else if let Some(path) = value("from=") {
            assert!(fs::read_to_string(path).unwrap().contains(&body), "{} misquotes {path}", page.display());
        } else if fence[0] == "sh" {
            let script = if fence.contains(&"no-run") { flags_only(&body) } else { body };
            if script.split_whitespace().any(|word| PROGRAMS.contains(&word) && !common::have(word)) {
                return;
            }
            let ran = scratch.bash(&format!("{CARGO}\n{script}"));
            let status = i32::from(fence.contains(&"fails"));
            assert_eq!(ran.status, Some(status), "{}:\n{script}\n{}", page.display(), ran.stderr);
        }
    }
}

#[test]
fn the_manuals_commands_run() {
    std::thread::scope(|scope| {
        for page in pages() {
            scope.spawn(move || run_page(&page));
        }
    });
}

#[test]
fn links_lead_to_files_and_the_readme_lists_every_page() {
    let readme = fs::read_to_string("README.md").unwrap();
    for page in pages() {
        assert!(page.as_os_str() == "README.md" || readme.contains(&format!("]({})", page.display())), "{page:?}");
        let text = fs::read_to_string(&page).unwrap();
        let prose: String = text.split("\n```").step_by(2).collect();
        for link in prose.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next()) {
            assert!(link.contains(':') || page.parent().unwrap().join(link).exists(), "{page:?} links to {link}");
        }
    }
}

#[test]
fn the_library_examples_run() {
    optimize::main().unwrap();
    custom::main().unwrap();
}

#[test]
fn the_example_modules_are_what_their_sources_compile_to() {
    for (name, stage) in [("mesh", "vert"), ("light", "frag")] {
        let path = format!("examples/shaders/{name}.{stage}");
        let Some(fresh) = common::glsl(stage, &fs::read_to_string(&path).unwrap()) else { return };
        // Versions of glslang differ in their words, but not in the work that those do.
        let cost = |bytes: &[u8]| eggshade::Program::parse(bytes).unwrap().cost(&Default::default());
        assert_eq!(cost(&common::to_bytes(&fresh)), cost(&fs::read(path + ".spv").unwrap()), "{name}");
    }
}

/// Runs a build in a copy of the examples. It must leave what the command makes of `mesh.vert.raw`.
fn check_build(tools: &[&str], script: &str) {
    if tools.iter().all(|tool| common::have(tool)) {
        let scratch = Scratch::new();
        scratch.copy("examples", "examples");
        scratch.bash(&format!("{script}; eggshade opt mesh.vert.raw | cmp - mesh.vert.spv")).ok();
    }
}

#[test]
fn the_ninja_rule_builds() {
    check_build(&["glslangValidator", "ninja"], "cd examples/ninja; ninja");
}

#[test]
fn the_cmake_rule_builds() {
    check_build(&["glslangValidator", "ninja", "cmake"], "cmake -G Ninja -B build examples/cmake; cd build; ninja");
}
