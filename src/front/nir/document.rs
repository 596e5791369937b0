//! The parts of a dump: the header, and each function's lines, picked out from whatever is logged around them.

use super::syntax::{Statement, is_old_name, statement};
use super::{Problem, Read};
use crate::ir::Stage;

const SHADER: &str = "shader: MESA_SHADER_";

/// A dump, or a snippet.
#[derive(Default)]
pub struct Document<'t> {
    /// There is no `shader:` line, so names need no definition and results no store.
    pub is_snippet: bool,
    pub stage: Stage,
    /// The lines of NIR outside the functions.
    pub header: Vec<&'t str>,
    pub bodies: Vec<Body<'t>>,
}

/// One `impl`.
pub struct Body<'t> {
    pub name: &'t str,
    /// How many of the header's lines come before it.
    pub position: usize,
    pub declarations: Vec<&'t str>,
    /// Each with its line.
    pub statements: Vec<(&'t str, Statement<'t>)>,
}

impl<'t> Document<'t> {
    pub fn read(text: &'t str) -> Read<'t, Self> {
        let lines = || text.split(['\n', '\r']).map(str::trim);
        let start = lines().enumerate().find_map(|(number, line)| Some((number, line.split_once(SHADER)?)));
        // A logger puts the same words, such as `MESA: info:`, before every line.
        let (first, prefix) = start.map_or((0, ""), |(number, (prefix, _))| (number, prefix.trim_end()));
        let stage = match start.map(|(_, (_, stage))| stage) {
            Some("VERTEX") | None => Stage::Vertex,
            Some("FRAGMENT") => Stage::Fragment,
            Some("COMPUTE" | "KERNEL") => Stage::Compute,
            Some(_) => Stage::Other,
        };
        let mut document = Self { is_snippet: start.is_none(), stage, ..Self::default() };
        let lines = lines().skip(first).map(|line| line.strip_prefix(prefix).unwrap_or(line).trim_start());
        let has_impl = lines.clone().any(|line| function_name(line).is_some());
        let mut lines = lines.filter(|line| !line.is_empty()).peekable();
        let mut in_struct = false;
        while let Some(&line) = lines.peek() {
            let is_header = in_struct || document.is_header(line);
            if line.contains(SHADER) && !document.header.is_empty() {
                return Err(Problem::new("a second shader starts here: put each in a file of its own", line));
            } else if line.contains('\u{1b}') && document.bodies.is_empty() {
                return Err(Problem::new("this line has terminal colour codes: save the dump without them", line));
            } else if let Some(name) = function_name(line) {
                lines.next();
                document.body(name, &mut lines, Some(line))?;
            } else if !has_impl && !is_header && !line.starts_with("//") {
                document.body("main", &mut lines, None)?;
            } else {
                in_struct = line.starts_with("struct ") || (in_struct && line != "}");
                document.header.extend(lines.next().filter(|_| is_header));
            }
        }
        if document.bodies.is_empty() {
            return Err(Problem::new("there are no NIR instructions here", &text[text.trim_end().len()..]));
        }
        Ok(document)
    }

    /// The value of a `key: value` line.
    pub fn info(&self, key: &str) -> Option<&'t str> {
        self.header.iter().find_map(|line| Some(line.strip_prefix(key)?.strip_prefix(':')?.trim()))
    }

    fn is_header(&self, line: &str) -> bool {
        let is_key = |key: &str| key.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_');
        let is_info = line.split_once(": ").is_some_and(|(key, _)| is_key(key) || key == "ray queries");
        let declares = ["decl_function ", "decl_var ", "struct "].iter().any(|start| line.starts_with(start));
        declares || (is_info && self.bodies.is_empty() && !self.is_snippet)
    }

    /// Reads statements up to the brace that closes `opening`, or to the end if there is none.
    fn body(
        &mut self,
        name: &'t str,
        lines: &mut impl Iterator<Item = &'t str>,
        opening: Option<&'t str>,
    ) -> Read<'t, ()> {
        let mut body = Body { name, position: self.header.len(), declarations: Vec::new(), statements: Vec::new() };
        let mut open: Vec<&str> = opening.into_iter().collect();
        while let Some(line) = lines.next() {
            if line.starts_with("decl_var ") || line.starts_with("preamble ") {
                body.declarations.push(line);
                continue;
            }
            let read = statement(line).map_err(|problem| old_syntax(line, lines).unwrap_or(problem));
            let Some(statement) = read? else { continue };
            match statement {
                Statement::If(_) | Statement::Loop => open.push(line),
                Statement::Close if open.pop().is_none() => return Err(Problem::new("this `}` closes nothing", line)),
                Statement::Close if open.is_empty() && opening.is_some() => break,
                _ => {}
            }
            body.statements.push((line, statement));
        }
        self.bodies.push(body);
        open.pop().map_or(Ok(()), |line| Err(Problem::new("the text ends before the `}` that closes this", line)))
    }
}

/// The refusal of the first line in the older syntax, which shows its names only after a line or two that make no
/// sense today.
fn old_syntax<'t>(line: &'t str, rest: &mut impl Iterator<Item = &'t str>) -> Option<Problem<'t>> {
    let old = [line].into_iter().chain(rest).find(|line| line.split(' ').any(is_old_name))?;
    statement(old).err()
}

/// The name in `impl main {`.
fn function_name(line: &str) -> Option<&str> {
    Some(line.strip_prefix("impl ")?.strip_suffix('{')?.trim())
}
