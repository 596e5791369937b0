//! Letting Python run a whole script, to learn the transforms that it declares.

use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use super::transform::Found;

const PYTHON: &str = "python3";

/// The transforms of a script with this text. `path` is where its own imports are looked for.
pub fn evaluate(text: &str, path: &Path) -> io::Result<Vec<Found>> {
    let mut command = Command::new(PYTHON);
    // Isolated from the current directory's modules, and leaving no compiled files in the user's tree.
    command.args(["-I", "-B", "-c", include_str!("evaluate.py")]).arg(path);
    let started = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut python = started.map_err(|error| io::Error::other(format!("cannot start `{PYTHON}`: {error}")))?;
    // It reads all of this before it prints anything. If it died first, its output says why.
    python.stdin.take().map(|mut input| input.write_all(text.as_bytes()));
    let output = python.wait_with_output()?;
    if !output.status.success() {
        let traceback = String::from_utf8_lossy(&output.stderr);
        let own = format!("  File \"{}\"", path.display());
        let from_script = traceback.find(&own).map_or(&*traceback, |start| &traceback[start..]);
        return Err(io::Error::other(format!("Python stopped with an error:\n{}", from_script.trim_end())));
    }
    serde_json::from_slice(&output.stdout)
        .map_err(|error| io::Error::other(format!("Python gave no transforms: {error}")))
}
