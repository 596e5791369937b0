//! Text to a flat tree of lists and words, each with its place.
//!
//! `symbolic_expressions` knows neither comments nor positions, and reads only one form. So it gets one
//! balanced form at a time, and what it returns is walked beside the form's tokens. The build script does
//! this for the built-in files, so that no process has to: this file may use nothing else of the crate.

use std::ops::Range;

use symbolic_expressions::Sexp;

/// Parsing recurses once a level. This leaves room for a sum of 500 terms, on the stack of any thread.
const MAX_DEPTH: usize = 600;

/// A list or a word: its first byte, the byte after it, and how many items it is with all inside it.
/// A list's items follow it.
pub type Item = [u32; 3];

/// What is wrong, and with which bytes of the text.
#[derive(Debug)]
pub struct Mistake {
    pub message: String,
    pub span: Range<usize>,
}

/// Brackets and words, by their byte ranges.
#[derive(Clone)]
struct Tokens<'a> {
    bytes: &'a [u8],
    position: usize,
}

impl Iterator for Tokens<'_> {
    type Item = Range<usize>;

    fn next(&mut self) -> Option<Range<usize>> {
        let bytes = self.bytes;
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

/// The items of every form in a text.
pub fn read(text: &str) -> Result<Vec<Item>, Mistake> {
    if u32::try_from(text.len()).is_err() {
        return Err(Mistake { message: "the text is longer than 4 GiB".into(), span: 0..0 });
    }
    let (mut tokens, mut items) = (Tokens { bytes: text.as_bytes(), position: 0 }, Vec::new());
    while let Some(first) = tokens.clone().next() {
        let form = bare_form(text, &first, tokens.clone())?;
        let sexp = symbolic_expressions::parser::parse_str(&form);
        place(&sexp.map_err(|error| Mistake { message: error.to_string(), span: first })?, &mut tokens, &mut items);
    }
    Ok(items)
}

/// The next form, without comments and with a space after each token.
fn bare_form(text: &str, first: &Range<usize>, tokens: Tokens<'_>) -> Result<String, Mistake> {
    let fail = |message: &str, span: Range<usize>| Err(Mistake { message: message.into(), span });
    let (mut form, mut depth) = (String::new(), 0);
    for token in tokens {
        match &text[token.clone()] {
            "(" if depth == MAX_DEPTH => return fail(&format!("nested more than {MAX_DEPTH} deep"), token),
            "(" => depth += 1,
            ")" if depth == 0 => return fail("this bracket closes nothing", token),
            ")" => depth -= 1,
            "rule" if depth > 1 && form.ends_with("( ") => break,
            word if word.starts_with('"') => return fail("quoted text has no meaning here", token),
            _ => {}
        }
        form.extend([&text[token], " "]);
        if depth == 0 {
            return Ok(form);
        }
    }
    fail("this bracket is never closed", first.clone())
}

fn place(sexp: &Sexp, tokens: &mut Tokens<'_>, items: &mut Vec<Item>) {
    let (index, mut span) = (items.len(), tokens.next().unwrap_or_default());
    items.push(Item::default());
    if let Sexp::List(inner) = sexp {
        inner.iter().for_each(|item| place(item, tokens, items));
        span.end = tokens.next().map_or(span.end, |close| close.end);
    }
    items[index] = [span.start, span.end, items.len() - index].map(|number| number as u32);
}
