//! Errors that point into a text.

mod text;

use std::fmt;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
pub use text::{naming, plural, printable, read_text, without_bom};

/// Bytes of the line kept on each side of the spot, so that a one-line file of megabytes gives a short message.
const CONTEXT_BYTES: usize = 120;

/// A mistake in a text: NIR, rules, a cost model or an expression.
///
/// It prints as `file:line:column: message`, with the line and a marker below.
///
/// ```
/// use eggshade::internals::diagnostic::Diagnostic;
///
/// let error = Diagnostic::new("unknown operation `fmull`", "; first\n(fmull a b)", 9..14).in_file("my.rules");
/// assert!(error.to_string().starts_with("my.rules:2:2: unknown operation `fmull`\n"));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    message: String,
    file: Option<String>,
    line: usize,
    column: usize,
    excerpt: Box<str>,
    marked: Range<usize>,
}

impl Diagnostic {
    /// A message about some bytes of `source`. The range is cut to fit the line on which it starts.
    pub fn new(message: impl Into<String>, source: &str, span: Range<usize>) -> Self {
        let start = source.floor_char_boundary(span.start);
        let (before, after) = source.split_at(start);
        let left = before.rsplit('\n').next().unwrap_or_default();
        let right = after.lines().next().unwrap_or_default();
        let shown_left = &left[left.ceil_char_boundary(left.len().saturating_sub(CONTEXT_BYTES))..];
        let shown_right = &right[..right.floor_char_boundary(CONTEXT_BYTES)];
        let length = shown_right.ceil_char_boundary(span.end.saturating_sub(start).min(shown_right.len()));
        Self {
            message: message.into(),
            file: None,
            line: before.matches('\n').count() + 1,
            column: left.chars().count() + 1,
            excerpt: [shown_left, shown_right].concat().into(),
            marked: shown_left.len()..shown_left.len() + length,
        }
    }

    /// The same, naming the file that the text came from.
    #[must_use]
    pub fn in_file(self, name: impl Into<String>) -> Self {
        Self { file: Some(name.into()), ..self }
    }

    /// What is wrong, without the place.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The file, if one was named.
    pub fn file(&self) -> Option<&str> {
        self.file.as_deref()
    }

    /// The line, from 1.
    pub fn line(&self) -> usize {
        self.line
    }

    /// The column in characters, from 1.
    pub fn column(&self) -> usize {
        self.column
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(file) = &self.file {
            write!(f, "{file}:")?;
        }
        let marker = AnnotationKind::Primary.span(self.marked.clone());
        let snippet = Snippet::source(&*self.excerpt).line_start(self.line).annotation(marker);
        let excerpt = Renderer::plain().render(&[Group::with_level(Level::ERROR).element(snippet)]);
        write!(f, "{}:{}: {}\n{excerpt}", self.line, self.column, self.message)
    }
}

impl std::error::Error for Diagnostic {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shows_the_line_and_marks_the_spot() {
        let error = Diagnostic::new("no such operation", "a\r\né (bad x)\r\nc", 7..10).in_file("f");
        assert_eq!(error.to_string(), "f:2:4: no such operation\n  |\n2 | é (bad x)\n  |    ^^^");
    }

    #[test]
    fn any_range_gives_a_short_message() {
        let source = format!("é\r\n\n\t{}\r", "世".repeat(200));
        for start in 0..source.len() + 3 {
            for end in [0, start, start + 1, usize::MAX] {
                assert!(Diagnostic::new("m", &source, start..end).to_string().len() < 600);
            }
        }
    }
}
