//! Mesa's NIR as text: what `nir_print_shader` writes, from Mesa 23.3 on.
//!
//! Reading goes through `document`, `syntax`, `wire`, `resolve`, `kinds` and `lower`.
//!
//! ```
//! let program = eggshade::internals::front::nir::parse("%product = fmul %a, %b\n%result = fsat %product")?;
//! let text = program.print(&program.shader);
//! assert!(text.contains("%3 = fsat %2"));
//! assert!(eggshade::internals::front::nir::parse(&text).is_ok());
//! # Ok::<(), eggshade::internals::diagnostic::Diagnostic>(())
//! ```

mod document;
mod effects;
pub(crate) mod flags;
pub(crate) mod flow;
mod kinds;
mod lanes;
mod lower;
mod resolve;
pub(crate) mod spelling;
mod syntax;
mod wire;

use crate::diagnostic::{Diagnostic, without_bom};
use crate::ir::{Shader, Stage};
use document::Document;
use effects::Effects;
use spelling::Spelling;

/// How deep `if`s and `loop`s may nest: four times SPIR-V's limit, since a switch becomes nested `if`s.
pub const MAX_NESTING: usize = 4096;

/// The tag of a leaf that the text marks `con`: the same across a subgroup.
pub(crate) const CONVERGENT: u32 = 1;

/// A shader that was read from NIR text, and what is needed to write it back.
#[derive(Clone, Debug)]
pub struct Program {
    /// The shader as it was read.
    pub shader: Shader,
    pub(crate) header: Vec<String>,
    pub(crate) functions: Vec<FunctionText>,
}

/// What the IR does not keep of a function's text.
#[derive(Clone, Debug)]
pub(crate) struct FunctionText {
    /// How many of the header's lines come before it.
    pub(crate) position: usize,
    pub(crate) declarations: Vec<String>,
    /// By the tag of the instruction.
    pub(crate) spellings: Vec<Spelling>,
    pub(crate) dialect: Dialect,
}

/// The choices in which NIR from different versions and passes differs.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Dialect {
    /// Definitions are marked `con` or `div`.
    pub(crate) divergence: bool,
    /// Booleans have 32 bits: `flt32`, `b32csel`.
    pub(crate) wide_booleans: bool,
    /// An exact operation is `fadd!`.
    pub(crate) exact_marks: bool,
}

/// What is wrong with a part of the text.
struct Problem<'t> {
    message: String,
    at: &'t str,
}

type Read<'t, T> = Result<T, Problem<'t>>;

impl<'t> Problem<'t> {
    fn new(message: impl Into<String>, at: &'t str) -> Self {
        Self { message: message.into(), at }
    }
}

/// Where a slice of `text` starts in it.
fn offset_in(text: &str, part: &str) -> usize {
    part.as_ptr().addr().saturating_sub(text.as_ptr().addr())
}

/// Reads one shader: a dump, perhaps amid other lines of a log, or a snippet without a header.
pub fn parse(text: &str) -> Result<Program, Diagnostic> {
    // Any blank is a space from here on, which leaves lines and columns as they were.
    let text = &without_bom(text).replace(|c: char| c.is_whitespace() && !"\n\r".contains(c), " ");
    read(text).map_err(|Problem { message, at }| {
        let start = offset_in(text, at);
        Diagnostic::new(message, text, start..start + at.len())
    })
}

fn read(text: &str) -> Read<'_, Program> {
    let document = Document::read(text)?;
    let controls = document.info("float_controls_execution_mode").unwrap_or("0");
    let float_controls = u32::from_str_radix(controls.trim_start_matches("0x"), 16)
        .map_err(|_| Problem::new("expected a number in hex", controls))?;
    let mut context =
        lower::Context { is_snippet: document.is_snippet, float_controls, effects: Effects::new(&document) };
    let printed_hash = document.info("source_blake3").or(document.info("source_sha1"));
    let hash = printed_hash.map_or_else(|| hash_of(&document), str::to_owned);
    let mut header: Vec<String> = document.header.iter().map(|&line| line.to_owned()).collect();
    let (mut functions, mut texts) = (Vec::new(), Vec::new());
    for body in document.bodies {
        let (mut function, mut text) = lower::lower(body, &mut context)?;
        function.stage = document.stage;
        text.position += usize::from(document.is_snippet);
        functions.push(function);
        texts.push(text);
    }
    if document.is_snippet {
        header.insert(0, stage_line(Stage::Vertex));
    }
    Ok(Program { shader: Shader { functions, hash, ..Shader::default() }, header, functions: texts })
}

/// A hash of the statements' words, for text that has no source hash.
fn hash_of(document: &Document) -> String {
    let lines = document.bodies.iter().flat_map(|body| &body.statements).map(|statement| statement.0);
    Shader::hash_of(lines.flat_map(str::split_whitespace).flat_map(|word| word.bytes().chain([b' '])))
}

pub(crate) fn stage_line(stage: Stage) -> String {
    let name = match stage {
        Stage::Vertex => "VERTEX",
        Stage::Fragment => "FRAGMENT",
        Stage::Compute => "COMPUTE",
        Stage::Other => "NONE",
    };
    format!("shader: MESA_SHADER_{name}")
}
