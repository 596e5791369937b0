//! Reading search-and-replace tuples in the notation of Mesa's `nir_opt_algebraic.py`.
//!
//! The tuples come from a paste, or from Python once it has run a whole script. Each is spelled in eggshade's
//! operations, its bit sizes are inferred, and it is written as one rule or as one for each size.

mod conditions;
mod evaluate;
mod graph;
mod pasted;
mod python;
mod transform;
mod translate;

use std::collections::HashMap;
use std::io;
use std::path::Path;

use graph::{Graph, Node};
use transform::{Found, Refusal, Transform};

use crate::diagnostic::{Diagnostic, without_bom};
use crate::ir::{Freedoms, Properties};
use crate::rules::Rule;

/// What became of one tuple.
#[derive(Clone, Debug)]
pub struct Imported {
    /// The line on which it starts, from 1.
    pub line: usize,
    /// Its rule, which is well typed but not checked; or why it has none.
    pub rule: Result<Rule, String>,
    /// Its rules at further bit sizes, if one rule cannot cover them all.
    pub other_sizes: Vec<Rule>,
    /// What a driver's options must say for Mesa to apply it, in C.
    pub condition: Option<String>,
    /// What the rule leaves out, narrows or spells differently.
    pub notes: Vec<String>,
}

/// How to read tuples.
#[derive(Clone, Copy, Debug, Default)]
pub struct Importer {
    /// Whether a float rule with a condition gets every freedom. Mesa's own tests let such a lowering lose precision.
    pub inexact_lowerings: bool,
}

impl Importer {
    /// Translates each plain tuple of a stretch of Python, and passes over the code around them. Nothing is run.
    ///
    /// ```
    /// # use eggshade::internals::tools::missed::Importer;
    /// let imported = Importer::default().pasted("(('ushr', 'a@32', 24), ('extract_u8', a, 3)),")?;
    /// let rule = imported[0].rule.as_ref().unwrap();
    /// assert_eq!(rule.to_string(), "(rule imported-1 (ushr ?a@32 24) (extract_u8 ?a 3))");
    /// # Ok::<(), eggshade::internals::diagnostic::Diagnostic>(())
    /// ```
    pub fn pasted(self, text: &str) -> Result<Vec<Imported>, Diagnostic> {
        Ok(self.translate_all(pasted::read(&without_bom(text).replace("\r\n", "\n").replace('\r', "\n"))?))
    }

    /// Has `python3` run the script with this text, which may do anything, and translates each transform that it declares.
    pub fn evaluated(self, text: &str, path: &Path) -> io::Result<Vec<Imported>> {
        Ok(self.translate_all(evaluate::evaluate(without_bom(text), path)?))
    }

    fn translate_all(self, found: Vec<Found>) -> Vec<Imported> {
        let mut counts = HashMap::new();
        let translate_one = |Found { line, transform }| {
            let on_line = *counts.entry(line).and_modify(|count| *count += 1).or_insert(1);
            let name = if on_line == 1 { format!("imported-{line}") } else { format!("imported-{line}-{on_line}") };
            let condition = transform.as_ref().ok().and_then(condition);
            match transform.and_then(|transform| self.translate(name, &transform)) {
                Ok((mut rules, notes)) => {
                    Imported { line, rule: Ok(rules.remove(0)), other_sizes: rules, condition, notes }
                }
                Err(refusal) => {
                    Imported { line, rule: Err(refusal), other_sizes: Vec::new(), condition, notes: Vec::new() }
                }
            }
        };
        found.into_iter().map(translate_one).collect()
    }

    /// The rules and the notes.
    fn translate(self, name: String, transform: &Transform) -> Result<(Vec<Rule>, Vec<String>), Refusal> {
        let graph = Graph::new(transform)?;
        let (mut needs, mut notes) = (graph.needs, Vec::from_iter(graph.notes.iter().cloned()));
        // Mesa's `contract` allows whatever comes closer to the exact result, and its tests take that as they take `~`.
        if needs.contains(Freedoms::CONTRACT) && !needs.is_all() && !translate::only_fuses(&graph) {
            needs = Freedoms::all();
            notes.push("Mesa's `contract` allows more than fusing, so it is read as `~`".into());
        }
        let has_floats =
            graph.nodes.iter().any(|node| matches!(node, Node::Operation(op, ..) if op.has(Properties::MODE)));
        if self.inexact_lowerings && has_floats && condition(transform).is_some() {
            needs = Freedoms::all();
        }
        let name = match transform.status.as_deref() {
            Some("XFAIL") => name + "-xfail",
            Some("UNSUPPORTED") => name + "-unsupported",
            _ => name,
        };
        Ok((translate::rules(&graph, &name, needs)?, notes))
    }
}

/// On one line, unless it always holds.
fn condition(transform: &Transform) -> Option<String> {
    let words: Vec<&str> = transform.condition.as_ref()?.split_whitespace().filter(|&word| word != "\\").collect();
    Some(words.join(" ")).filter(|condition| condition != "true")
}
