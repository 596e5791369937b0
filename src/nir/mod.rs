//! Mesa's NIR as text: what `nir_print_shader` writes, from Mesa 23.3 on.

mod definitions;
mod flags;
mod flow;
mod legalize;
mod nest;
mod print;
mod spelling;

use std::fmt::Write;

use crate::ir::{Shader, Stage};
use spelling::Spelling;

/// The tag of a leaf that the text marks `con`: the same across a subgroup.
const CONVERGENT: u32 = 1;

/// The choices in which NIR from different versions and passes differs.
#[derive(Clone, Copy, Debug, Default)]
struct Dialect {
    /// Definitions are marked `con` or `div`.
    divergence: bool,
    /// Booleans have 32 bits: `flt32`, `b32csel`.
    wide_booleans: bool,
    /// An exact operation is `fadd!`.
    exact_marks: bool,
}

/// What the IR does not keep of a function's text.
#[derive(Clone, Debug, Default)]
struct FunctionText {
    /// By the tag of the instruction.
    spellings: Vec<Spelling>,
}

/// Any shader as NIR text.
pub fn print(shader: &Shader) -> String {
    let stage = match shader.functions.iter().map(|function| function.stage).find(|&stage| stage != Stage::Other) {
        Some(Stage::Vertex) => "VERTEX",
        Some(Stage::Fragment) => "FRAGMENT",
        Some(Stage::Compute) => "COMPUTE",
        Some(Stage::Other) | None => "NONE",
    };
    let mut out = format!("shader: MESA_SHADER_{stage}\n");
    for function in &shader.functions {
        let name = if function.name.is_empty() { "main".to_owned() } else { spelling::word(&function.name) };
        _ = write!(out, "decl_function {name} ()\n\nimpl {name} {{\n");
        print::print_body(&mut out, function, None, Dialect { divergence: true, ..Dialect::default() });
        out += "}\n\n";
    }
    out
}
