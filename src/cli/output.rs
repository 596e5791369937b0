//! Writing results: whole or not at all, and quietly when the reader has gone.

use std::fmt::Display;
use std::fs;
use std::io::{self, ErrorKind, Write};
use std::iter::successors;
use std::path::{Path, PathBuf};
use std::sync::{Once, RwLock};

use super::{Error, Result};
use crate::diagnostic::printable;

/// What a shell reports for a program that Ctrl-C ended.
const INTERRUPTED: i32 = 130;

/// Held for reading while a temporary file exists. An interrupt takes it for writing before it ends the process.
static WRITING: RwLock<()> = RwLock::new(());

/// Whether a path is `-`, which stands for a standard stream.
pub fn is_stream(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// Writes to standard output, adding no newline. A closed pipe is no error. Use this, never `println!`.
pub fn print(content: impl AsRef<[u8]>) -> Result {
    pour(io::stdout().lock(), content.as_ref()).map_err(|error| Error::about("standard output", error))
}

/// Writes a line to standard error. Use this, never `eprintln!`, which panics on a closed pipe.
pub fn note(line: impl Display) {
    // Messages quote names from files, which must not steer a terminal.
    let text: String = line.to_string().split('\n').map(|line| printable(line) + "\n").collect();
    // There is nowhere left to report a failure.
    io::stderr().write_all(text.as_bytes()).ok();
}

/// Writes a file, or standard output for `-`. A failure or an interrupt leaves an existing file as it was.
pub fn write(path: &Path, content: impl AsRef<[u8]>) -> Result {
    if is_stream(path) {
        return print(content);
    }
    write_file(path, content.as_ref()).map_err(|error| Error::about(path.display(), error))
}

fn write_file(path: &Path, content: &[u8]) -> io::Result<()> {
    // Opening changes nothing, and refuses a directory, a read-only file and a loop of links.
    let old = match fs::File::options().append(true).open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        opened => Some(opened?),
    };
    let chain: Vec<PathBuf> = successors(Some(path.to_owned()), |link| follow(link)).collect();
    let target = &chain[chain.len() - 1];
    let Some(old) = old else { return replace(target, content, None) };
    let metadata = old.metadata()?;
    let is_descriptor = chain.iter().any(|link| link.starts_with("/proc") || link.starts_with("/dev/fd"));
    if metadata.is_file() && !is_descriptor {
        drop(old);
        replace(target, content, Some(metadata.permissions()))
    } else {
        // A device, a pipe, or what `/dev/stdout` leads to, must not be renamed over.
        pour(old, content)
    }
}

/// Where a symbolic link leads, which need not exist.
fn follow(link: &Path) -> Option<PathBuf> {
    Some(link.parent()?.join(fs::read_link(link).ok()?))
}

fn pour(mut stream: impl Write, content: &[u8]) -> io::Result<()> {
    match stream.write_all(content).and_then(|()| stream.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

fn replace(path: &Path, content: &[u8], permissions: Option<fs::Permissions>) -> io::Result<()> {
    finish_writes_on_interrupt();
    let _writing = WRITING.read();
    // `File::create_new` gives the permissions that the user's umask asks for.
    let mut temporary = tempfile::Builder::new()
        .prefix(".eggshade-")
        .make_in(path.parent().unwrap_or(path), |name| fs::File::create_new(name))?;
    temporary.as_file_mut().write_all(content)?;
    if let Some(permissions) = permissions {
        temporary.as_file().set_permissions(permissions)?;
    }
    temporary.persist(path)?;
    Ok(())
}

fn finish_writes_on_interrupt() {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        // This declines where the caller ignores a signal, as `nohup` does. Then the rename alone protects the file.
        ctrlc::try_set_handler(|| {
            let _idle = WRITING.write();
            std::process::exit(INTERRUPTED)
        })
        .ok();
    });
}
