//! What the integration tests share: outside programs, and the `eggshade` binary.
//!
//! A helper that needs an outside program returns `None` when it is missing, after saying so:
//! `let Some(words) = common::glsl("frag", SOURCE) else { return };`

#![allow(dead_code, reason = "each test file uses a part")]

use std::io::Write;
use std::process::{Command, Output, Stdio};

/// Whether `program` is on `PATH`. If not, says that the test is skipped, or fails it in CI.
pub fn have(program: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let file = format!("{program}{}", std::env::consts::EXE_SUFFIX);
    let found = std::env::split_paths(&path).any(|directory| directory.join(&file).is_file());
    if !found {
        skip(&format!("`{program}` is not installed"));
    }
    found
}

/// Whether the SPIRV-Tools on `PATH` know recent extensions and rules, as Debian 12's do not. If not, as [`have`].
pub fn have_current_spirv_tools() -> bool {
    const FIRST_YEAR: u32 = 2025;
    let version = have("spirv-val").then(|| run(Command::new("spirv-val").arg("--version"), &[]).ok().text());
    let year = version.and_then(|text| text.split(|c: char| !c.is_ascii_digit()).find_map(|word| word.parse().ok()));
    if year.is_some_and(|year: u32| year < FIRST_YEAR) {
        skip(&format!("`spirv-val` is older than {FIRST_YEAR}"));
    }
    year >= Some(FIRST_YEAR)
}

/// Says that the running test is skipped, and why. In CI it fails instead.
pub fn skip(reason: &str) {
    assert!(std::env::var_os("CI").is_none(), "no test may be skipped in CI: {reason}");
    let line = format!("SKIPPED {}: {reason}\n", std::thread::current().name().unwrap_or("a test"));
    // The harness hides what `eprintln!` writes in a test that passes.
    std::io::stderr().write_all(line.as_bytes()).unwrap();
}

/// How a program ended.
#[derive(Debug)]
pub struct Ran {
    /// The exit status, or `None` after a signal.
    pub status: Option<i32>,
    /// Standard output.
    pub stdout: Vec<u8>,
    /// Standard error.
    pub stderr: String,
}

impl Ran {
    /// Asserts status 0.
    #[track_caller]
    pub fn ok(self) -> Self {
        self.ends_with(0)
    }

    /// Asserts an exit status.
    #[track_caller]
    pub fn ends_with(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{}\n{}", self.text(), self.stderr);
        self
    }

    /// Standard output as text.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.stdout).into_owned()
    }
}

/// Runs a command to its end, with `input` on standard input.
pub fn run(command: &mut Command, input: &[u8]) -> Ran {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let Output { status, stdout, stderr } = std::thread::scope(|scope| {
        // A program may rightly end without reading it all.
        scope.spawn(move || stdin.write_all(input).ok());
        child.wait_with_output().unwrap()
    });
    Ran { status: status.code(), stdout, stderr: String::from_utf8_lossy(&stderr).into_owned() }
}

/// The `eggshade` binary, to be given arguments and passed to [`run`].
#[cfg(feature = "cli")]
pub fn binary() -> Command {
    Command::new(env!("CARGO_BIN_EXE_eggshade"))
}

/// Runs `eggshade` in the repository's root.
#[cfg(feature = "cli")]
pub fn eggshade(args: &[&str]) -> Ran {
    run(binary().args(args), &[])
}

/// A module as it is stored in a file.
pub fn to_bytes(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// A file's bytes as a module.
pub fn to_words(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
}

/// Compiles GLSL for Vulkan 1.0. `stage` is glslang's name for it: `vert`, `frag`, `comp`, `mesh`, `rgen`...
#[track_caller]
pub fn glsl(stage: &str, source: &str) -> Option<Vec<u32>> {
    glsl_with(stage, source, &[])
}

/// The same with more of glslangValidator's flags, such as `["--target-env", "vulkan1.3", "-gVS"]`.
#[track_caller]
pub fn glsl_with(stage: &str, source: &str, flags: &[&str]) -> Option<Vec<u32>> {
    have("glslangValidator").then_some(())?;
    let directory = tempfile::tempdir().unwrap();
    let name = format!("shader.{stage}");
    std::fs::write(directory.path().join(&name), source).unwrap();
    let mut command = Command::new("glslangValidator");
    run(command.current_dir(&directory).arg("-V").args(flags).args([&name, "-o", "shader.spv"]), &[]).ok();
    Some(to_words(&std::fs::read(directory.path().join("shader.spv")).unwrap()))
}

/// Assembles SPIR-V text for an environment such as `vulkan1.0` or `spv1.6`.
#[track_caller]
pub fn assemble(environment: &str, text: &str) -> Option<Vec<u32>> {
    have("spirv-as").then_some(())?;
    let mut command = Command::new("spirv-as");
    Some(to_words(&run(command.args(["--target-env", environment, "-", "-o", "-"]), text.as_bytes()).ok().stdout))
}

/// A module as SPIR-V assembly.
#[track_caller]
pub fn disassemble(words: &[u32]) -> Option<String> {
    have("spirv-dis").then_some(())?;
    Some(run(Command::new("spirv-dis").args(["--no-color", "-"]), &to_bytes(words)).ok().text())
}

/// Asserts that spirv-val accepts a module, under the first Vulkan version that takes its SPIR-V version.
#[track_caller]
pub fn validate(words: &[u32]) {
    let environment = match words[1] >> 8 & 0xff {
        0 => "vulkan1.0",
        1..=3 => "vulkan1.1",
        4 | 5 => "vulkan1.2",
        _ => "vulkan1.3",
    };
    if have("spirv-val") {
        let flags = ["--scalar-block-layout", "--target-env", environment, "-"];
        let ran = run(Command::new("spirv-val").args(flags), &to_bytes(words));
        assert_eq!(ran.status, Some(0), "{}\n{}", ran.stderr, disassemble(words).unwrap_or_default());
    }
}

/// A temporary directory in which to run `eggshade`, with a copy of `examples/shaders` in `shaders`.
#[cfg(feature = "cli")]
pub struct Scratch(tempfile::TempDir);

#[cfg(feature = "cli")]
impl Scratch {
    /// A fresh one.
    pub fn new() -> Self {
        let scratch = Self(tempfile::tempdir().unwrap());
        scratch.copy("examples/shaders", "shaders");
        scratch
    }

    /// A path inside it.
    pub fn path(&self, name: &str) -> std::path::PathBuf {
        self.0.path().join(name)
    }

    /// Copies a directory of the repository into it, less build output.
    pub fn copy(&self, directory: &str, name: &str) {
        let entries = walkdir::WalkDir::new(directory).into_iter().filter_entry(|entry| entry.file_name() != "target");
        for entry in entries.map(Result::unwrap).filter(|entry| entry.file_type().is_file()) {
            let inside = entry.path().strip_prefix(directory).unwrap().display();
            self.write(&format!("{name}/{inside}"), std::fs::read(entry.path()).unwrap());
        }
    }

    /// Makes a file, and the directories above it.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    /// A file's content.
    #[track_caller]
    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    /// The sorted paths of all files below a directory, from there.
    pub fn files(&self, name: &str) -> Vec<String> {
        let entries = walkdir::WalkDir::new(self.path(name)).sort_by_file_name().into_iter().map(Result::unwrap);
        let files = entries.filter(|entry| !entry.file_type().is_dir());
        files.map(|file| file.path().strip_prefix(self.path(name)).unwrap().display().to_string()).collect()
    }

    /// Runs `eggshade` there, with arguments that spaces separate.
    pub fn eggshade(&self, arguments: &str) -> Ran {
        run(binary().current_dir(&self.0).args(arguments.split_whitespace()), &[])
    }

    /// Runs a bash script there, with `eggshade` on its `PATH`. It stops at the first failure.
    pub fn bash(&self, script: &str) -> Ran {
        let ours = std::path::Path::new(env!("CARGO_BIN_EXE_eggshade")).parent().unwrap().to_owned();
        let theirs = std::env::var_os("PATH").unwrap_or_default();
        let path = std::env::join_paths([ours].into_iter().chain(std::env::split_paths(&theirs))).unwrap();
        run(
            Command::new("bash").current_dir(&self.0).env("PATH", path).args(["-e", "-o", "pipefail", "-c", script]),
            &[],
        )
    }
}
