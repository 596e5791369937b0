//! The `rules import` command.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::inputs::Input;
use super::show::ShowArgs;
use super::{Result, output};
use crate::diagnostic::printable;
use crate::rules::Rule;
use crate::tools::missed::{Imported, Importer};
use crate::tools::page::Page;

const EXAMPLES: &str = "\
Examples:
  eggshade rules import pasted.py > mine.rules && eggshade rules check mine.rules
  eggshade rules import --python mesa/src/compiler/nir/nir_opt_algebraic.py > mesa.rules";

/// Its arguments.
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Python with search-and-replace tuples, or - for standard input
    #[arg(value_name = "FILE", default_value = "-")]
    input: PathBuf,

    /// Have python3 run the file, so that its loops and helpers make their rules. The file can then do anything
    #[arg(long)]
    python: bool,

    /// Give every freedom to a float rule that has a condition on the driver's options, as Mesa's tests do
    #[arg(long)]
    inexact_lowerings: bool,

    #[command(flatten)]
    show: ShowArgs,
}

/// Runs it.
pub fn run(args: Args) -> Result {
    let input = Input::file(&args.input);
    let text = String::from_utf8(input.read()?).map_err(|_| input.error("this is not UTF-8 text"))?;
    let importer = Importer { inexact_lowerings: args.inexact_lowerings };
    let tuples = match args.python {
        true => importer.evaluated(&text, &args.input).map_err(|error| input.error(error))?,
        false => importer.pasted(&text).map_err(|error| error.in_file(input.location()))?,
    };
    for Imported { line, rule, .. } in &tuples {
        if let Err(reason) = rule {
            output::note(format_args!("{}:{line}: cannot be expressed: {}", input.location(), printable(reason)));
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
    for Imported { line, rule, other_sizes, condition, notes } in tuples {
        let (rules, remark) = match rule {
            Ok(rule) => ([rule].into_iter().chain(other_sizes).map(Rule::to_string).collect(), notes.join("; ")),
            Err(reason) => (vec![String::new()], format!("line {line} cannot be expressed: {reason}")),
        };
        let remarks = condition.iter().map(|condition| format!("only if {condition}")).chain([remark.clone()]);
        let comment: String =
            remarks.filter(|text| !text.is_empty()).map(|text| format!(" ; {}", printable(&text))).collect();
        for rule in rules {
            lines.extend([format!("{rule}{comment}").trim_start(), "\n"]);
            rows.push(vec![line.to_string(), rule, remark.clone(), condition.clone().unwrap_or_default()]);
        }
    }
    page.code(lines).long_table(&["line", "rule", "remark", "condition"], rows);
    page
}

fn data(tuples: &[Imported]) -> Value {
    let tuples = tuples.iter().map(|Imported { line, rule, other_sizes, condition, notes }| match rule {
        Ok(rule) => {
            let other_sizes: Vec<_> = other_sizes.iter().map(Rule::to_string).collect();
            json!({ "line": line, "rule": rule.to_string(), "other_sizes": other_sizes, "condition": condition, "notes": notes })
        }
        Err(reason) => json!({ "line": line, "reason": reason }),
    });
    tuples.collect()
}
