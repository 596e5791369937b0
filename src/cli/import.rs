//! The `rules import` command.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::inputs::Input;
use super::show::ShowArgs;
use super::{Result, output};
use crate::diagnostic::printable;
use crate::missed::{Imported, import};
use crate::page::Page;

/// Its arguments.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  eggshade rules import pasted.py > mine.rules && eggshade rules check mine.rules")]
pub struct Args {
    /// Python with search-and-replace tuples, or - for standard input
    #[arg(value_name = "FILE", default_value = "-")]
    input: PathBuf,

    #[command(flatten)]
    show: ShowArgs,
}

/// Runs it.
pub fn run(args: Args) -> Result {
    let input = Input::file(&args.input);
    let text = String::from_utf8(input.read()?).map_err(|_| input.error("this is not UTF-8 text"))?;
    let tuples = import(&text).map_err(|error| error.in_file(input.location()))?;
    for Imported { line, rule, .. } in &tuples {
        if let Err(reason) = rule {
            output::note(format_args!("{}:{line}: cannot be expressed: {reason}", input.location()));
        }
    }
    let expressed = tuples.iter().filter(|tuple| tuple.rule.is_ok()).count();
    if tuples.is_empty() {
        return Err(input.error("there is no tuple to import, such as `(('iadd', a, 0), a)`"));
    }
    if expressed == 0 {
        return Err(input.error("none of its tuples can be expressed as a rule"));
    }
    args.show.show(&data(&tuples), &page(&tuples))?;
    output::note(format_args!("imported {expressed} of {}", tuples.len()));
    Ok(())
}

/// As text it is a rule file, with the rest in comments.
fn page(tuples: &[Imported]) -> Page {
    let (mut page, mut rows, mut lines) = (Page::new("Imported rules"), Vec::new(), String::new());
    for Imported { line, rule, notes } in tuples {
        let (rule, remark) = match rule {
            Ok(rule) => (rule.to_string(), notes.join("; ")),
            Err(reason) => (String::new(), format!("line {line} cannot be expressed: {reason}")),
        };
        let comment = if remark.is_empty() { String::new() } else { format!(" ; {}", printable(&remark)) };
        lines.extend([format!("{rule}{comment}").trim_start(), "\n"]);
        rows.push(vec![line.to_string(), rule, remark]);
    }
    page.code(lines).long_table(&["line", "rule", "remark"], rows);
    page
}

fn data(tuples: &[Imported]) -> Value {
    let tuples = tuples.iter().map(|Imported { line, rule, notes }| match rule {
        Ok(rule) => json!({ "line": line, "rule": rule.to_string(), "notes": notes }),
        Err(reason) => json!({ "line": line, "reason": reason }),
    });
    tuples.collect()
}
