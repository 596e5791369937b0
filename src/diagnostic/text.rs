//! Reading users' text, and quoting it back to them.

use std::path::Path;
use std::{fs, io};

/// Reads a UTF-8 text file, less its byte-order mark. The error names the file.
pub fn read_text(path: impl AsRef<Path>) -> io::Result<String> {
    let path = path.as_ref();
    let text = fs::read_to_string(path).map_err(|error| naming(path, &error))?;
    Ok(without_bom(&text).to_owned())
}

/// A text without the byte-order mark that some editors put first.
pub fn without_bom(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}

/// The same error, with the file's name in its message.
pub fn naming(path: &Path, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

/// A name with its control characters spelled out, so that it stays on its line and cannot steer a terminal.
pub fn printable(name: &str) -> String {
    let spell = |letter: char| if letter.is_control() { letter.escape_default().collect() } else { letter.to_string() };
    name.chars().map(spell).collect()
}

/// Such as `1 step` or `2 steps`.
pub fn plural(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
