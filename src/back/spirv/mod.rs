//! From the IR back to SPIR-V.

mod annotate;
mod assemble;
mod debug;
mod declare;
mod finish;
mod function;
mod inst;
mod lanes;
mod legalize;
mod phis;
mod plan;
mod select;

use ::spirv::Op as Spv;
use rustc_hash::FxHashMap;

use crate::front::spirv::code::{Id, encode};
use crate::front::spirv::symbols::{Marks, Symbols};
use crate::front::spirv::{MAX_ID_BOUND, Module, Unwritable};
use crate::ir::{ConstantId, Shader, TypeId, VariableId};
use declare::Target;
pub use finish::{Unused, finish};

/// What to leave out of a written module.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct WriteOptions {
    /// Leave out names, lines and source text, as `spirv-opt --strip-debug` does.
    pub strip_debug: bool,
    /// Leave out non-semantic instructions and reflection decorations, as `spirv-opt --strip-nonsemantic` does.
    pub strip_nonsemantic: bool,
    /// Write all functions from the IR, or all as they came, if that makes the module smaller.
    pub for_size: bool,
    /// Leave out these kinds of variable where no code names them.
    pub strip_unused: Unused,
    /// Number the ids from 1, without gaps.
    pub compact_ids: bool,
    /// Compact the ids if their bound is above this, and fail if it still is.
    pub max_id_bound: Option<u32>,
}

/// The result of [`Module::write`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Written {
    /// The module.
    pub words: Vec<u32>,
    /// The functions that were marked as changed and yet stay as they came.
    pub refused: Vec<Refusal>,
}

/// A function whose new form was not written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// Its place among the shader's functions.
    pub index: usize,
    /// Why not.
    pub reason: Unwritable,
}

/// What the written functions add to the sections before them, types and constants aside.
#[derive(Default)]
struct Additions {
    imports: Vec<u32>,
    names: Vec<u32>,
    decorations: Vec<u32>,
    glsl: Option<Id>,
    /// The ids of the types, constants and variables of the module that passes made.
    types: FxHashMap<TypeId, Id>,
    constants: FxHashMap<ConstantId, Id>,
    variables: indexmap::IndexMap<VariableId, Id>,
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
    /// `shader` has come from [`Module::lift`], through any passes. If nothing is changed or stripped, the result is
    /// the very words that were parsed.
    pub fn write(&self, shader: &Shader, changed: &[bool], options: &WriteOptions) -> Written {
        let mut written = self.write_changed(shader, changed, options);
        if options.for_size {
            for choice in [true, false].map(|all| vec![all; changed.len()]).into_iter().filter(|it| it != changed) {
                let other = self.write_changed(shader, &choice, options).words;
                written.words = std::cmp::min_by_key(written.words, other, Vec::len);
            }
        }
        written
    }

    fn write_changed(&self, shader: &Shader, changed: &[bool], options: &WriteOptions) -> Written {
        let (mut functions, mut refused) = (FxHashMap::default(), Vec::new());
        let is_changed = |index: usize| changed.get(index) == Some(&true) || shader.needs_legalizing;
        let changed: Vec<bool> = (0..shader.functions.len()).map(is_changed).collect();
        if *options == WriteOptions::default() && !changed.contains(&true) {
            return Written { words: self.words().to_vec(), refused };
        }
        let (mut symbols, mut additions) = (self.symbols.clone(), Additions::default());
        let indices = (0..changed.len()).filter(|&index| changed[index]);
        let contexts = crate::front::spirv::lift::contexts(self);
        for (index, function) in indices.clone().map(|index| (index, &shader.functions[index])) {
            let target =
                Target { module: self, globals: &shader.globals, symbols: &mut symbols, additions: &mut additions };
            match function::write(function, contexts[&function.tag].controls, target) {
                Ok(words) => _ = functions.insert(function.tag, words),
                Err(reason) => refused.push(Refusal { index, reason }),
            }
        }
        if !functions.is_empty() && symbols.table.len() > MAX_ID_BOUND {
            functions.clear();
            refused = indices.clone().map(|index| Refusal { index, reason: Unwritable::IdBound }).collect();
        }
        if !refused.is_empty() && refused.len() == indices.count() && !shader.needs_legalizing {
            return Written { refused, ..self.write_changed(shader, &[], options) };
        }
        Written { words: assemble::assemble(self, &symbols, &functions, &additions, options), refused }
    }
}
