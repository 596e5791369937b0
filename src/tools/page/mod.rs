//! A report as a list of blocks, and as one HTML page that needs no network.
//!
//! Whatever text goes in stays text: only this module writes markup.

mod chart;
mod diagram;

use maud::{DOCTYPE, Markup, PreEscaped, html};

pub use diagram::{Arrow, Diagram, Line, Stroke};

/// The page may use what it holds, and fetch nothing.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";

/// A report.
#[derive(Clone, Debug)]
pub struct Page {
    title: String,
    blocks: Vec<Block>,
}

/// One part of a report.
#[derive(Clone, Debug)]
pub enum Block {
    /// The title of what follows.
    Heading(String),
    /// A paragraph.
    Text(String),
    /// Lines that keep their layout.
    Code(String),
    /// Rows that a click on a column's title sorts.
    Table {
        /// The columns' titles.
        header: Vec<String>,
        /// The cells.
        rows: Vec<Vec<String>>,
        /// Whether plain text should leave it out.
        long: bool,
    },
    /// A picture or a layout that only HTML can show.
    Figure(Markup),
}

impl Page {
    /// An empty page.
    pub fn new(title: impl Into<String>) -> Self {
        Self { title: title.into(), blocks: Vec::new() }
    }

    /// What it holds.
    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    fn push(&mut self, block: Block) -> &mut Self {
        self.blocks.push(block);
        self
    }

    /// Starts a section.
    pub fn heading(&mut self, text: impl Into<String>) -> &mut Self {
        self.push(Block::Heading(text.into()))
    }

    /// Adds a paragraph.
    pub fn text(&mut self, text: impl Into<String>) -> &mut Self {
        self.push(Block::Text(text.into()))
    }

    /// Adds lines that keep their layout.
    pub fn code(&mut self, text: impl Into<String>) -> &mut Self {
        self.push(Block::Code(text.into()))
    }

    /// Adds a sortable table.
    pub fn table(&mut self, header: &[impl ToString], rows: Vec<Vec<String>>) -> &mut Self {
        self.push(Block::Table { header: header.iter().map(ToString::to_string).collect(), rows, long: false })
    }

    /// Adds a sortable table that is too long for a terminal.
    pub fn long_table(&mut self, header: &[impl ToString], rows: Vec<Vec<String>>) -> &mut Self {
        self.push(Block::Table { header: header.iter().map(ToString::to_string).collect(), rows, long: true })
    }

    /// Adds a picture. `svg` is markup, so it must come from a library that escapes its text.
    pub fn svg(&mut self, caption: &str, svg: String) -> &mut Self {
        self.push(Block::Figure(html! { figure { figcaption { (caption) } div.scroll { (PreEscaped(svg)) } } }))
    }

    /// Adds the distribution of some changes, if there are any. Those above zero are drawn as losses.
    pub fn histogram(&mut self, caption: &str, axis: &str, changes: &[f64]) -> &mut Self {
        match chart::histogram(axis, changes) {
            Some(svg) => self.svg(caption, svg),
            None => self,
        }
    }

    /// Adds a graph, if it has any boxes.
    pub fn diagram(&mut self, caption: &str, diagram: &Diagram) -> &mut Self {
        if diagram.boxes.is_empty() { self } else { self.svg(caption, diagram.to_svg()) }
    }

    /// Adds a listing before and after, side by side, which a click on `summary` opens or closes.
    pub fn side_by_side(&mut self, summary: &str, listings: &[String; 2], open: bool) -> &mut Self {
        self.push(Block::Figure(html! {
            details open[open] {
                summary { (summary) }
                div.sides {
                    @for (title, listing) in ["Before", "After"].iter().zip(listings) {
                        section { h3 { (title) } pre { (listing) } }
                    }
                }
            }
        }))
    }

    /// The page as HTML.
    pub fn to_html(&self) -> String {
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta http-equiv="Content-Security-Policy" content=(POLICY);
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (self.title) }
                    style { (PreEscaped(include_str!("page.css"))) }
                }
                body {
                    h1 { (self.title) }
                    @for block in &self.blocks { (block.to_markup()) "\n" }
                    script { (PreEscaped(include_str!("sort.js"))) }
                }
            }
        };
        page.into_string()
    }
}

impl Block {
    fn to_markup(&self) -> Markup {
        match self {
            Self::Heading(text) => html! { h2 { (text) } },
            Self::Text(text) => html! { p { (text) } },
            Self::Code(text) => html! { pre { (text) } },
            Self::Table { rows, .. } if rows.is_empty() => html! {},
            Self::Table { header, rows, .. } => table(header, rows),
            Self::Figure(markup) => markup.clone(),
        }
    }
}

fn table(header: &[String], rows: &[Vec<String>]) -> Markup {
    let numeric: Vec<bool> = (0..header.len()).map(|column| rows.iter().all(|row| is_number(&row[column]))).collect();
    html! {
        div.scroll {
            table {
                thead { tr { @for (title, &numeric) in header.iter().zip(&numeric) {
                    th.number[numeric] scope="col" { button type="button" { (title) } }
                } } }
                tbody { @for row in rows {
                    tr { @for (cell, &numeric) in row.iter().zip(&numeric) { td.number[numeric] { (cell) } } }
                } }
            }
        }
    }
}

/// Whether a cell may stand in a column of numbers: it is one, a percentage, or empty.
pub fn is_number(cell: &str) -> bool {
    cell.is_empty() || cell.strip_suffix('%').unwrap_or(cell).parse().is_ok_and(f64::is_finite)
}
