//! Printing a result as text, JSON or CSV, and writing it as a page.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::{Error, Result, inputs, output, table};
use crate::Options;
use crate::back::listing;
use crate::diagnostic::printable;
use crate::ir::Shader;
use crate::tools::explore::Cost;
use crate::tools::page::{Block, Diagram, Page};

/// The flags that choose a result's form. Take them with `#[command(flatten)]`.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Output")]
pub struct ShowArgs {
    /// What to print
    #[arg(long, value_enum, default_value_t)]
    format: Form,

    /// Also write one self-contained page; with `-`, print it instead
    #[arg(long, value_name = "FILE", value_parser = report_file)]
    html: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, Default, clap::ValueEnum)]
enum Form {
    /// Readable text
    #[default]
    Text,
    /// Everything, for programs
    Json,
    /// The first table
    Csv,
}

/// Reads the path of a page or a graph. In `--dot shaders/*.spv` the first shader would be taken for it, and lost.
pub fn report_file(text: &str) -> Result<PathBuf, &'static str> {
    let path = PathBuf::from(text);
    if inputs::has_shader_ending(&path) { Err("that is a shader's name; give the file to write") } else { Ok(path) }
}

impl ShowArgs {
    /// Whether figures will be seen, and so are worth making.
    pub fn wants_figures(&self) -> bool {
        self.html.is_some()
    }

    /// Shows a result, given as data and as a page.
    pub fn show(&self, data: &impl Serialize, page: &Page) -> Result {
        if !self.prints_html() {
            output::print(match self.format {
                Form::Text => text(page).into_bytes(),
                Form::Json => (serde_json::to_string_pretty(data)? + "\n").into_bytes(),
                Form::Csv => csv(page)?,
            })?;
        }
        self.write_html(page)
    }

    /// The same, and writes a diagram in DOT if there is a path for it. With `-`, only that is printed.
    pub fn show_with_dot(
        &self,
        data: &impl Serialize,
        page: &Page,
        dot: Option<&Path>,
        diagram: impl FnOnce() -> Diagram,
    ) -> Result {
        match (dot.is_some_and(output::is_stream), self.prints_html()) {
            (true, true) => return Err(Error::usage("--dot and --html cannot both be printed; give one a file")),
            (true, false) => self.write_html(page)?,
            (false, _) => self.show(data, page)?,
        }
        dot.map_or(Ok(()), |path| output::write(path, diagram().to_dot()))
    }

    fn prints_html(&self) -> bool {
        self.html.as_deref().is_some_and(output::is_stream)
    }

    fn write_html(&self, page: &Page) -> Result {
        self.html.as_ref().map_or(Ok(()), |path| output::write(path, page.to_html()))
    }
}

/// Such as `12 -> 9 instructions, 30 -> 24 cycles`.
pub fn cost_change([old, new]: [Cost; 2]) -> String {
    format!(
        "{:.0} -> {:.0} instructions, {:.0} -> {:.0} cycles",
        old.instructions, new.instructions, old.cycles, new.cycles
    )
}

/// A shader as machine instructions.
pub fn listing(shader: &Shader, options: &Options) -> String {
    listing::print(shader, &options.target, options.into())
}

fn text(page: &Page) -> String {
    let mut text = String::new();
    let mut follows_heading = false;
    for block in page.blocks() {
        let lines = match block {
            Block::Heading(line) | Block::Text(line) => printable(line) + "\n",
            Block::Code(lines) => lines.lines().map(|line| printable(line) + "\n").collect(),
            Block::Table { header, rows, long: false } if !rows.is_empty() => table::text(header, rows),
            Block::Table { .. } | Block::Figure(_) => continue,
        };
        text.extend([if text.is_empty() || follows_heading { "" } else { "\n" }, &lines]);
        follows_heading = matches!(block, Block::Heading(_));
    }
    text
}

fn csv(page: &Page) -> Result<Vec<u8>> {
    let first = page.blocks().iter().find_map(|block| match block {
        Block::Table { header, rows, .. } => Some(table::csv(header, rows)),
        _ => None,
    });
    first.unwrap_or(Ok(Vec::new()))
}
