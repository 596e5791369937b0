//! Reading the plain tuples in a pasted stretch of Python, without running it.
//!
//! A tuple counts only where it is certain to be a transform: on its own, in a list that is assigned, or added with
//! `append` or `extend`. Elsewhere the same shape can be a helper's arguments or a loop's data.

use super::python::{self, Token, Tree};
use super::transform::{Found, Refusal, Term, Transform};
use crate::diagnostic::Diagnostic;

type Item<'t> = Vec<Tree<'t>>;

/// The variables that Mesa's scripts define as their own names.
const VARIABLES: [&str; 5] = ["a", "b", "c", "d", "e"];

/// Each tuple that has a transform's shape.
pub fn read(text: &str) -> Result<Vec<Found>, Diagnostic> {
    let mut reader = Reader { text, found: Vec::new(), line: 1, counted: 0 };
    if let Token::Group(_, items) = &python::parse(text)?.token {
        reader.list(items, true);
    }
    Ok(reader.found)
}

struct Reader<'t> {
    text: &'t str,
    found: Vec<Found>,
    /// The line of the offset `counted`.
    line: usize,
    counted: usize,
}

impl Reader<'_> {
    /// Reads the items of a list of transforms, or of the whole text.
    fn list(&mut self, items: &[Item], is_top: bool) {
        let text = self.text;
        let is_one_statement = |last: &Tree, next: &Tree| {
            let between = &text[last.span.end..next.span.start];
            !is_top || !between.contains('\n') || between.contains("\\\n")
        };
        for statement in items.iter().flat_map(|item| item.chunk_by(is_one_statement)) {
            let tokens: Vec<&Token> = statement.iter().map(|tree| &tree.token).collect();
            match tokens[..] {
                [Token::Group('(', items)] if is_transform(items) => self.add(&statement[0], transform(text, items)),
                [Token::Group('[', items)] if is_top => self.list(items, false),
                [Token::Word(_), Token::Sign('='), Token::Group('[', items)]
                | [Token::Word(_), Token::Sign('+'), Token::Sign('='), Token::Group('[', items)] => {
                    self.list(items, false)
                }
                [Token::Word(call), Token::Group('(', items)] if call.ends_with(".append") => self.list(items, false),
                [Token::Word(call), Token::Group('(', items)] if call.ends_with(".extend") => self.list(items, true),
                _ => statement.iter().for_each(|tree| self.refuse_all(tree)),
            }
        }
    }

    fn refuse_all(&mut self, tree: &Tree) {
        match &tree.token {
            Token::Group('(', items) if is_transform(items) => self.add(tree, computed("what it is for")),
            Token::Group(_, items) => items.iter().flatten().for_each(|inner| self.refuse_all(inner)),
            _ => {}
        }
    }

    fn add(&mut self, tree: &Tree, transform: Result<Transform, Refusal>) {
        self.line += self.text[self.counted..tree.span.start].matches('\n').count();
        self.counted = tree.span.start;
        self.found.push(Found { line: self.line, transform });
    }
}

/// The items of a tuple that has two or more.
fn tuple<'a, 't>(item: &'a Item<'t>) -> Option<&'a [Item<'t>]> {
    match &item[..] {
        [Tree { token: Token::Group('(', items), .. }] if items.len() > 1 => Some(items),
        _ => None,
    }
}

/// A transform has two or more items, whose first is a tuple with a head that is no tuple.
fn is_transform(items: &[Item]) -> bool {
    items.len() > 1 && tuple(&items[0]).is_some_and(|search| tuple(&search[0]).is_none())
}

fn computed<T>(what: &str) -> Result<T, Refusal> {
    Err(format!("only Python can tell {what}; --python runs it"))
}

fn transform(text: &str, items: &[Item]) -> Result<Transform, Refusal> {
    let (search, replacement) = (term(&items[0])?, term(&items[1])?);
    let mut transform = Transform { search, replacement, condition: None, status: None };
    for item in &items[2..] {
        let (Some(first), Some(last)) = (item.first(), item.last()) else { continue };
        match first.token {
            Token::Word("when") => return Err("its `when(...)` condition is C code".into()),
            Token::Word(status) if status.contains("TestStatus") => {
                transform.status = status.rsplit('.').next().map(String::from)
            }
            _ => {
                let strings = item.iter().map(|tree| match tree.token {
                    Token::Text(string) => Some(string),
                    Token::Sign('+') => Some(""),
                    _ => None,
                });
                let source = || text[first.span.start..last.span.end].to_owned();
                transform.condition = Some(strings.collect::<Option<String>>().unwrap_or_else(source));
            }
        }
    }
    Ok(transform)
}

fn term(item: &Item) -> Result<Term, Refusal> {
    let tokens: Vec<&Token> = item.iter().map(|tree| &tree.token).collect();
    let plain = match tokens[..] {
        [Token::Word(truth @ ("True" | "False"))] => Some(Term::Bool(*truth == "True")),
        [Token::Word(name)] if VARIABLES.contains(name) => Some(Term::Variable((*name).into())),
        [Token::Word(word)] if number(word).is_none() => return computed(&format!("what `{word}` is")),
        [Token::Word(word)] => number(word),
        [Token::Text(name)] => Some(Term::Variable((*name).into())),
        [Token::Sign(sign), Token::Word(word)] => match (sign, number(word)) {
            ('-', Some(Term::Int(whole))) => Some(Term::Int(-whole)),
            ('-', Some(Term::Float(real))) => Some(Term::Float(format!("-{real}"))),
            ('~', Some(Term::Int(whole))) => Some(Term::Int(!whole)),
            _ => None,
        },
        [Token::Group('(', items)] => match items.first().map(|head| &head[..]) {
            Some([Tree { token: Token::Text(head), .. }]) => {
                Some(Term::Operation((*head).into(), items[1..].iter().map(term).collect::<Result<_, _>>()?))
            }
            _ => return computed("the name of an operation in it"),
        },
        _ => None,
    };
    plain.map_or_else(|| computed("a part of it"), Ok)
}

fn number(word: &str) -> Option<Term> {
    let whole = word.strip_prefix("0x").map_or_else(|| word.parse(), |digits| u64::from_str_radix(digits, 16));
    let is_real = word.contains(['.', 'e', 'E']) && word.parse::<f64>().is_ok();
    whole.ok().map(|whole| Term::Int(whole.into())).or_else(|| is_real.then(|| Term::Float(word.into())))
}
