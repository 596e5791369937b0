//! Reading search-and-replace tuples in the notation of Mesa's `nir_opt_algebraic.py`.

mod python;
mod translate;

use crate::diagnostic::{Diagnostic, without_bom};
use crate::rules::Rule;
use python::{Token, Tree};
use translate::Translation;

/// What became of one tuple.
#[derive(Clone, Debug)]
pub struct Imported {
    /// The line on which it starts, from 1.
    pub line: usize,
    /// Its rule, which is well typed but not checked; or why it has none.
    pub rule: Result<Rule, String>,
    /// What the rule leaves out or narrows.
    pub notes: Vec<String>,
}

/// Translates each tuple of a stretch of Python, and passes over the code around them.
///
/// ```
/// let imported = eggshade::missed::import("(('ushr', 'a@32', 24), ('extract_u8', a, 3)),")?;
/// let rule = imported[0].rule.as_ref().unwrap();
/// assert_eq!(rule.to_string(), "(rule imported-1 (ushr ?a@32 24) (extract_u8 ?a 3))");
/// # Ok::<(), eggshade::diagnostic::Diagnostic>(())
/// ```
pub fn import(text: &str) -> Result<Vec<Imported>, Diagnostic> {
    let text = &without_bom(text).replace("\r\n", "\n").replace('\r', "\n");
    let (tree, mut tuples) = (python::parse(text)?, Vec::new());
    find_tuples(&tree, &mut tuples);
    let loop_names = loop_names(text);
    let (mut line, mut counted, mut on_line) = (1, 0, 0);
    let imported = tuples.into_iter().map(|(offset, items)| {
        let passed = text[counted..offset].matches('\n').count();
        (line, counted, on_line) = (line + passed, offset, if passed == 0 { on_line + 1 } else { 1 });
        let name = if on_line == 1 { format!("imported-{line}") } else { format!("imported-{line}-{on_line}") };
        let mut translation = Translation::new(&loop_names);
        let rule = translation.rule(&name, items);
        Imported { line, rule, notes: translation.notes.into_iter().collect() }
    });
    Ok(imported.collect())
}

/// The variables of `for` loops, which look like those of patterns. Mesa keeps `a` to `e` for patterns.
fn loop_names(text: &str) -> Vec<&str> {
    let loops = text.lines().filter_map(|line| line.trim_start().strip_prefix("for ")?.split_once(" in "));
    let names = loops.flat_map(|(names, _)| names.split([',', ' ', '(', ')']));
    let mut names: Vec<&str> = names.filter(|name| name.len() == 1 && !"abcde".contains(name)).collect();
    names.sort_unstable();
    names.dedup();
    names
}

/// A transform is a tuple of two or more items, whose first is a tuple with a head that is no tuple.
fn find_tuples<'a, 't>(tree: &'a Tree<'t>, found: &mut Vec<(usize, &'a [Vec<Tree<'t>>])>) {
    let Token::Group(bracket, items) = &tree.token else { return };
    let tuple = |item: &'a Vec<Tree<'t>>| match &item[..] {
        [Tree { token: Token::Group('(', items), .. }] if items.len() > 1 => Some(items),
        _ => None,
    };
    if *bracket == '(' && items.len() > 1 && tuple(&items[0]).is_some_and(|search| tuple(&search[0]).is_none()) {
        found.push((tree.offset, items));
    } else {
        items.iter().flatten().for_each(|inner| find_tuples(inner, found));
    }
}
