//! Cutting a text into top-level forms, and finding the place of any part of one.
//!
//! `symbolic_expressions` knows neither comments nor positions, and reads only one form. So it gets one
//! balanced form at a time, and a part's place is found from its rank among the form's tokens.

use std::ops::Range;

use symbolic_expressions::Sexp;

use crate::diagnostic::{Diagnostic, without_bom};

/// Parsing recurses once a level. This leaves room for a sum of 500 terms, on the stack of any thread.
const MAX_DEPTH: usize = 600;

/// What is wrong, and the part of a form that it is wrong with.
pub(super) struct Mistake<'a> {
    pub message: String,
    pub at: &'a Sexp,
}

pub(super) fn mistake<'a, T>(at: &'a Sexp, message: impl Into<String>) -> Result<T, Mistake<'a>> {
    Err(Mistake { message: message.into(), at })
}

/// Brackets and words, by their byte ranges.
#[derive(Clone)]
struct Tokens<'a> {
    text: &'a str,
    position: usize,
}

impl Iterator for Tokens<'_> {
    type Item = Range<usize>;

    fn next(&mut self) -> Option<Range<usize>> {
        let bytes = self.text.as_bytes();
        let until =
            |from: usize, stop: fn(&u8) -> bool| bytes[from..].iter().position(stop).map_or(bytes.len(), |n| from + n);
        loop {
            let start = until(self.position, |byte| !byte.is_ascii_whitespace());
            self.position = match bytes.get(start)? {
                b';' => until(start, |byte| matches!(byte, b'\n' | b'\r')),
                b'(' | b')' => start + 1,
                _ => until(start, |byte| byte.is_ascii_whitespace() || matches!(byte, b'(' | b')' | b';')),
            };
            if bytes[start] != b';' {
                return Some(start..self.position);
            }
        }
    }
}

/// A top-level list or word.
pub(super) struct Form<'a> {
    pub sexp: Sexp,
    pub line: usize,
    tokens: Tokens<'a>,
}

impl Form<'_> {
    /// Points at the part of this form that a mistake is about.
    pub fn diagnose(&self, mistake: Mistake<'_>) -> Diagnostic {
        let mut tokens = self.tokens.clone();
        let span = locate(&self.sexp, mistake.at, &mut tokens).unwrap_or_else(|whole| whole);
        Diagnostic::new(mistake.message, tokens.text, span)
    }
}

/// Reads the tokens of `sexp`, and gives the span of `wanted`, or as an error the whole span if it is not inside.
fn locate(sexp: &Sexp, wanted: &Sexp, tokens: &mut Tokens<'_>) -> Result<Range<usize>, Range<usize>> {
    let mut span = tokens.next().unwrap_or_default();
    if let Sexp::List(items) = sexp {
        if let Some(found) = items.iter().find_map(|item| locate(item, wanted, tokens).ok()) {
            return Ok(found);
        }
        span.end = tokens.next().map_or(span.end, |close| close.end);
    }
    if std::ptr::eq(sexp, wanted) { Ok(span) } else { Err(span) }
}

/// The forms of a text, in order.
pub(super) struct Forms<'a> {
    tokens: Tokens<'a>,
    line: usize,
    counted_to: usize,
    plain: String,
}

impl<'a> Forms<'a> {
    pub fn new(text: &'a str) -> Self {
        let position = text.len() - without_bom(text).len();
        Self { tokens: Tokens { text, position }, line: 1, counted_to: 0, plain: String::new() }
    }

    pub fn next_form(&mut self) -> Result<Option<Form<'a>>, Diagnostic> {
        let (tokens, text) = (self.tokens.clone(), self.tokens.text);
        let Some(first) = self.tokens.next() else { return Ok(None) };
        let fail = |message: &str, span: Range<usize>| Err(Diagnostic::new(message, text, span));
        let (mut token, mut depth) = (first.clone(), 0);
        self.plain.clear();
        loop {
            match &text[token.clone()] {
                "(" if depth == MAX_DEPTH => return fail(&format!("nested more than {MAX_DEPTH} deep"), token),
                "(" => depth += 1,
                ")" if depth == 0 => return fail("this bracket closes nothing", token),
                ")" => depth -= 1,
                "rule" if depth > 1 && self.plain.ends_with("( ") => {
                    return fail("this bracket is never closed", first);
                }
                word if word.starts_with('"') => return fail("quoted text has no meaning here", token),
                _ => {}
            }
            self.plain.extend([&text[token], " "]);
            if depth == 0 {
                break;
            }
            let Some(next) = self.tokens.next() else { return fail("this bracket is never closed", first) };
            token = next;
        }
        self.line += text.as_bytes()[self.counted_to..first.start].iter().filter(|&&byte| byte == b'\n').count();
        self.counted_to = first.start;
        match symbolic_expressions::parser::parse_str(&self.plain) {
            Ok(sexp) => Ok(Some(Form { sexp, line: self.line, tokens })),
            Err(error) => fail(&error.to_string(), first),
        }
    }
}

/// The text of a word; empty for a list.
pub(super) fn word(sexp: &Sexp) -> &str {
    if let Sexp::String(text) = sexp { text } else { "" }
}

/// The items of a list; none for a word.
pub(super) fn items(sexp: &Sexp) -> &[Sexp] {
    if let Sexp::List(items) = sexp { items } else { &[] }
}
