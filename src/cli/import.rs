//! The `rules import` command.

use std::fmt::Write;
use std::path::PathBuf;

use serde_json::json;

use super::inputs::Input;
use super::{Result, output};
use crate::missed::{Imported, import};

/// Its arguments.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  eggshade rules import pasted.py -o mine.rules && eggshade rules check mine.rules")]
pub struct Args {
    /// Python with search-and-replace tuples, or - for standard input
    #[arg(value_name = "FILE", default_value = "-")]
    input: PathBuf,

    /// Where to write the rules
    #[arg(short, long, value_name = "OUT", default_value = "-")]
    output: PathBuf,

    /// Print JSON
    #[arg(long)]
    json: bool,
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
    if expressed == 0 {
        return Err(input.error("there is no tuple to import, such as `(('iadd', a, 0), a)`"));
    }
    output::write(&args.output, if args.json { as_json(&tuples) } else { as_text(&tuples) })?;
    output::note(format_args!("imported {expressed} of {}", tuples.len()));
    Ok(())
}

/// A rule file, with the rest in comments.
fn as_text(tuples: &[Imported]) -> String {
    let mut text = String::new();
    for Imported { line, rule, notes } in tuples {
        _ = match rule {
            Ok(rule) if notes.is_empty() => writeln!(text, "{rule}"),
            Ok(rule) => writeln!(text, "{rule} ; {}", notes.join("; ").replace(char::is_control, " ")),
            Err(reason) => writeln!(text, "; line {line} cannot be expressed: {}", reason.replace(char::is_control, " ")),
        };
    }
    text
}

fn as_json(tuples: &[Imported]) -> String {
    let tuples = tuples.iter().map(|Imported { line, rule, notes }| match rule {
        Ok(rule) => json!({ "line": line, "rule": rule.to_string(), "notes": notes }),
        Err(reason) => json!({ "line": line, "reason": reason }),
    });
    format!("{:#}\n", json!(Vec::from_iter(tuples)))
}
