//! From the IR back to SPIR-V.

mod annotate;
mod assemble;
mod function;
mod lanes;
mod legalize;
mod phis;
mod plan;
mod select;

use ::spirv::Op as Spv;
use rustc_hash::FxHashMap;

use super::{MAX_ID_BOUND, Module};
use crate::ir::Shader;
use crate::prepare::{Id, Marks, Symbols, encode};

/// What to leave out of a written module.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct WriteOptions {
    /// Leave out names, lines and source text, as `spirv-opt --strip-debug` does.
    pub strip_debug: bool,
    /// Leave out non-semantic instructions and reflection decorations, as `spirv-opt --strip-nonsemantic` does.
    pub strip_nonsemantic: bool,
    /// Write all functions from the IR, or all as they came, if that makes the module smaller.
    pub for_size: bool,
}

/// What the written functions add to the sections before them, types and constants aside.
#[derive(Default)]
struct Additions {
    imports: Vec<u32>,
    names: Vec<u32>,
    decorations: Vec<u32>,
    glsl: Option<Id>,
}

impl Additions {
    /// The id of `GLSL.std.450`, which is imported if the module lacks it.
    fn glsl(&mut self, symbols: &mut Symbols) -> Id {
        *self.glsl.get_or_insert_with(|| {
            let known = symbols.table.iter().position(|symbol| symbol.marks.contains(Marks::GLSL));
            known.map(|id| id as Id).unwrap_or_else(|| {
                let (id, name) = (symbols.fresh(0), [*b"GLSL", *b".std", *b".450", [0; 4]].map(u32::from_le_bytes));
                encode(&mut self.imports, Spv::ExtInstImport, 0, id, &name);
                id
            })
        })
    }
}

impl Module {
    /// The module with those functions of `shader` that are marked as `changed`, and the others as they came.
    /// `shader` is the result of the last [`Module::lift`], with new operands in its skeleton. If nothing is
    /// changed or stripped, the result is the very words that were parsed.
    ///
    /// A function that computes with a type that the module's capabilities do not allow stays as it came.
    pub fn write(&self, shader: &Shader, changed: &[bool], options: &WriteOptions) -> Vec<u32> {
        let mut choices = vec![changed.to_vec()];
        if options.for_size {
            choices.push(vec![true; changed.len()]);
            // A position must not depend on which form happens to be smaller.
            choices.extend((!self.symbols.has_position).then(|| vec![false; changed.len()]));
        }
        let written = choices.iter().enumerate().filter(|&(index, choice)| index == 0 || choice != changed);
        written.map(|(_, choice)| self.write_changed(shader, choice, options)).min_by_key(Vec::len).unwrap_or_default()
    }

    fn write_changed(&self, shader: &Shader, changed: &[bool], options: &WriteOptions) -> Vec<u32> {
        if !changed.contains(&true) && *options == WriteOptions::default() {
            return self.words().to_vec();
        }
        let (mut symbols, mut additions) = (self.symbols.clone(), Additions::default());
        let mut functions = FxHashMap::default();
        for ((lifted, function), _) in
            self.lifted.iter().zip(&shader.functions).zip(changed).filter(|(_, changed)| **changed)
        {
            let words = function::write(self, lifted, function, &mut symbols, &mut additions);
            functions.extend(words.map(|words| (lifted.body.header.result, words)));
        }
        if symbols.table.len() > MAX_ID_BOUND && !functions.is_empty() {
            return self.write_changed(shader, &[], options);
        }
        assemble::assemble(self, &symbols, &functions, &additions, options)
    }
}
