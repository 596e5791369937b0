//! The tokens and brackets of a pasted stretch of Python, which need not be a whole program.

use std::ops::Range;

use crate::diagnostic::Diagnostic;

/// Brackets nest no deeper than this. Mesa's largest patterns have about 15 levels.
const MAX_DEPTH: usize = 64;

/// A token, or a pair of brackets with what is between them.
#[derive(Debug)]
pub struct Tree<'t> {
    /// Where it stands in the text.
    pub span: Range<usize>,
    pub token: Token<'t>,
}

#[derive(Debug)]
pub enum Token<'t> {
    /// A name, perhaps with dots, or a number.
    Word(&'t str),
    /// Without its quotes.
    Text(&'t str),
    /// An operator, or a part of one.
    Sign(char),
    /// The opening bracket, and the items between the commas.
    Group(char, Vec<Vec<Tree<'t>>>),
}

/// The whole text as one group. Square brackets may lack their partners, as the ends of a pasted list do.
pub fn parse(text: &str) -> Result<Tree<'_>, Diagnostic> {
    let refuse = |message: &str, at: usize| Err(Diagnostic::new(message, text, at..at + 1));
    let mut open: Vec<(usize, char, Vec<Vec<Tree>>)> = vec![(0, '[', vec![Vec::new()])];
    let mut offset = 0;
    loop {
        let rest = &text[offset..];
        let (mut start, first) = (offset, rest.chars().next());
        offset += first.map_or(0, char::len_utf8);
        let depth = open.len() - 1;
        let token = match first {
            None if depth == 0 => return Ok(Tree { span: 0..offset, token: Token::Group('[', open.remove(0).2) }),
            // `optimizations.extend([` may be left open, but not a tuple.
            None if open[depth].1 == '(' && !is_call(&open[depth - 1].2) => {
                return refuse("this bracket is never closed", open[depth].0);
            }
            Some(')' | ']' | '}') if depth == 0 => continue,
            None | Some(')' | ']' | '}') => {
                let (opened, bracket, mut items) = open.remove(depth);
                if first.is_some_and(|closing| !["()", "[]", "{}"].contains(&&*format!("{bracket}{closing}"))) {
                    return refuse("this bracket is never closed", opened);
                }
                items.pop_if(|item| item.is_empty());
                start = opened;
                Token::Group(bracket, items)
            }
            Some('(' | '[' | '{') if depth == MAX_DEPTH => {
                return refuse(&format!("brackets are nested more than {MAX_DEPTH} deep"), start);
            }
            Some(bracket @ ('(' | '[' | '{')) => {
                open.push((start, bracket, vec![Vec::new()]));
                continue;
            }
            Some(',') => {
                open[depth].2.push(Vec::new());
                continue;
            }
            Some('#') => {
                offset = start + rest.find('\n').unwrap_or(rest.len());
                continue;
            }
            Some('\'' | '"') => {
                let Some((content, length)) = string(rest) else { return refuse("this string is never closed", start) };
                offset = start + length;
                Token::Text(content)
            }
            Some(blank) if blank.is_whitespace() || blank == '\\' => continue,
            Some(letter) if is_word(letter) => {
                offset = start + word_length(rest);
                Token::Word(&text[start..offset])
            }
            Some(sign) => Token::Sign(sign),
        };
        let item = open.last_mut().and_then(|group| group.2.last_mut()).expect("the outermost group stays open");
        item.push(Tree { span: start..offset, token });
    }
}

/// Whether a bracket after these items opens a function's arguments.
fn is_call(items: &[Vec<Tree>]) -> bool {
    matches!(items.last().and_then(|item| item.last()), Some(Tree { token: Token::Word(_), .. }))
}

fn is_word(character: char) -> bool {
    character.is_alphanumeric() || "_.".contains(character)
}

/// A number's exponent may have a sign.
fn word_length(text: &str) -> usize {
    let run = |text: &str| text.find(|character| !is_word(character)).unwrap_or(text.len());
    let (word, rest) = text.split_at(run(text));
    let has_exponent = word.strip_suffix(['e', 'E']).is_some_and(|digits| digits.parse::<f64>().is_ok());
    word.len() + rest.strip_prefix(['+', '-']).filter(|_| has_exponent).map_or(0, |exponent| 1 + run(exponent))
}

/// The content of the string that `text` starts with, and its length with the quotes.
fn string(text: &str) -> Option<(&str, usize)> {
    let quote = &text[..if text.starts_with("'''") || text.starts_with("\"\"\"") { 3 } else { 1 }];
    let (body, mut is_escaped) = (&text[quote.len()..], false);
    for (at, character) in body.char_indices() {
        if !is_escaped && body[at..].starts_with(quote) {
            return Some((&body[..at], at + 2 * quote.len()));
        } else if !is_escaped && character == '\n' && quote.len() == 1 {
            return None;
        }
        is_escaped = character == '\\' && !is_escaped;
    }
    None
}
