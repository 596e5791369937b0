//! Writing NIR text, which goes through `nest`, `legalize` and `print`.

mod definitions;
mod legalize;
mod nest;
mod print;

use std::fmt::Write;

use crate::front::nir::{FunctionText, Program, spelling, stage_line};
use crate::ir::{Function, Shader, Stage};

impl Program {
    /// Writes [`Program::shader`], or what the optimizer has made of it, with the header and the opaque
    /// instructions as they were read.
    pub fn print(&self, shader: &Shader) -> String {
        let (mut out, mut written) = (String::new(), 0);
        let write_header =
            |out: &mut String, lines: &[String]| lines.iter().for_each(|line| _ = writeln!(out, "{line}"));
        for (function, text) in shader.functions.iter().zip(&self.functions) {
            write_header(&mut out, &self.header[written..text.position]);
            written = text.position;
            print_function(&mut out, &function.name, function, Some(text));
        }
        write_header(&mut out, &self.header[written..]);
        out
    }
}

/// Any shader as NIR text. What NIR has no word for becomes an intrinsic with the instruction's name.
pub fn print(shader: &Shader) -> String {
    let stage = shader.functions.iter().map(|function| function.stage).find(|&stage| stage != Stage::Other);
    let mut out = stage_line(stage.unwrap_or(Stage::Other)) + "\n";
    for function in &shader.functions {
        let name = if function.name.is_empty() { "main".to_owned() } else { spelling::word(&function.name) };
        _ = writeln!(out, "decl_function {name} ()");
        print_function(&mut out, &name, function, None);
    }
    out
}

fn print_function(out: &mut String, name: &str, function: &Function, source: Option<&FunctionText>) {
    _ = write!(out, "\nimpl {name} {{\n");
    source.iter().flat_map(|source| &source.declarations).for_each(|line| _ = writeln!(out, "    {line}"));
    print::print_body(out, function, source);
    *out += "}\n\n";
}
