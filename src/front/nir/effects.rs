//! What the optimizer must know of an instruction that it does not understand: its sort of work, and its memory.
//! All of it is told from NIR's naming habits. A name that fits none has effects.

use indexmap::IndexSet;
use rustc_hash::FxHashSet;

use super::document::Document;
use super::resolve::Item;
use super::spelling::WORK;
use super::syntax::{Form, Instruction, Statement};
use crate::ir::{Inst, InstKind, Memory, Stage};

const POSITION_SLOT: &str = "VARYING_SLOT_POS";
/// The target of AMD's export of the position.
const POSITION_EXPORT: &str = "12";

/// The variables and other memory of a shader.
pub struct Effects<'t> {
    stage: Stage,
    /// The names and the slots of the variables that are the position, and of those that are invariant.
    position: FxHashSet<&'t str>,
    invariant: FxHashSet<&'t str>,
    has_calls: bool,
    memories: IndexSet<&'t str>,
}

fn starts_with_any(name: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| name.starts_with(start))
}

impl<'t> Effects<'t> {
    pub fn new(document: &Document<'t>) -> Self {
        let (mut position, mut invariant) = (FxHashSet::from_iter([POSITION_SLOT]), FxHashSet::default());
        // As in `decl_var invariant shader_out INTERP_MODE_NONE none vec4 name (VARYING_SLOT_POS.xyzw, 0, 0)`.
        let outputs = document.header.iter().filter(|line| line.contains(" shader_out "));
        for (declaration, place) in outputs.filter_map(|line| line.split_once(" (")) {
            let name = declaration.rsplit(' ').next().unwrap_or_default();
            let slot = place.split(['.', ',', ')']).next().unwrap_or_default();
            position.extend((slot == POSITION_SLOT).then_some(name));
            if declaration.contains(" invariant ") {
                invariant.extend([name, slot]);
            }
        }
        let mut statements = document.bodies.iter().flat_map(|body| &body.statements);
        let has_calls = statements
            .any(|(_, statement)| matches!(statement, Statement::Instruction(call) if call.form == Form::Call));
        Self { stage: document.stage, position, invariant, has_calls, memories: IndexSet::new() }
    }

    /// An instruction without its operands and result. `root` gives the start of the chain of dereferences that
    /// leads to an operand, or else the operand's own definition.
    pub fn describe<'a>(&mut self, item: &Item<'t>, root: impl Fn(usize) -> Option<&'a Instruction<'t>>) -> Inst
    where
        't: 'a,
    {
        let (syntax, name) = (&item.syntax, item.syntax.name);
        let variable = root(0).filter(|root| root.form == Form::Deref);
        let kind = kind(syntax, variable.map_or("", mode));
        let stores = starts_with_any(name, &["store", "export", "copy_", "memcpy_"]) || name.contains("_store");
        let is_atomic = name.contains("atomic");
        let memory = match kind {
            _ if starts_with_any(name, &["load_reg", "store_reg"]) => root(usize::from(stores))
                .and_then(|register| register.target)
                .map(|register| self.memory(register.name)),
            InstKind::StoreOutput => Some(self.output(syntax, variable)),
            InstKind::Load | InstKind::Store => Some(self.storage(syntax, variable)),
            InstKind::Texture if syntax.form != Form::Texture => Some(self.memory("image")),
            InstKind::Other if is_atomic => Some(self.storage(syntax, variable)),
            InstKind::Other if syntax.form == Form::Call || ["FunctionCall", "return_value"].contains(&name) => {
                Some(Memory::SHARED)
            }
            InstKind::Free if name == "load_param" => Some(Memory::SHARED),
            _ => None,
        };
        let is_unknown = kind == InstKind::Other && syntax.index("work").is_none();
        let has_effect = stores || is_atomic || is_unknown || syntax.target.is_none();
        let is_volatile = syntax.index("access").is_some_and(|access| access.contains("volatile"));
        Inst {
            name: name.to_owned().into(),
            kind,
            removable: !has_effect && !is_volatile,
            reads: memory.filter(|_| syntax.target.is_some()),
            writes: memory.filter(|_| has_effect),
            write_mask: item.write_mask().filter(|_| stores),
            ..Inst::default()
        }
    }

    fn memory(&mut self, name: &'t str) -> Memory {
        Memory(Memory::FIRST_FREE + self.memories.insert_full(name).0 as u32)
    }

    fn output(&mut self, store: &Instruction<'t>, variable: Option<&Instruction<'t>>) -> Memory {
        let index = |key| store.index(key);
        let named = variable.and_then(variable_name).or(index("location"));
        // Late in a driver an output has only its hardware address left.
        let is_position = match store.name {
            "export_amd" => self.stage != Stage::Fragment && index("target").or(index("base")) == Some(POSITION_EXPORT),
            name if name.starts_with("store_urb") => index("base") == Some("0"),
            _ => named.is_some_and(|name| self.position.contains(name)),
        };
        let is_invariant = match named {
            _ if store.text.contains(" invariant") => true,
            _ if is_position && self.invariant.contains(POSITION_SLOT) => true,
            Some(name) => self.invariant.contains(name),
            None => !is_position && self.invariant.iter().any(|name| !self.position.contains(name)),
        };
        match (is_invariant, is_position) {
            (true, _) => Memory::INVARIANT,
            (_, true) => Memory::POSITION,
            _ => self.memory("output"),
        }
    }

    fn storage(&mut self, access: &Instruction<'t>, variable: Option<&Instruction<'t>>) -> Memory {
        let space = variable.map_or(access.name, mode);
        if space.contains("output") || space == "shader_out" {
            self.output(access, variable)
        } else if space.ends_with("_temp") {
            // A copy or a call ties variables together.
            if self.has_calls { Memory::SHARED } else { self.memory("scratch") }
        } else {
            self.memory(["shared", "scratch"].into_iter().find(|name| space.contains(name)).unwrap_or("global"))
        }
    }
}

/// The mode in `deref_var &name (shader_in vec4)`.
fn mode<'t>(deref: &Instruction<'t>) -> &'t str {
    let groups = deref.text.split(" (").skip(1).filter_map(|group| group.split_once(' '));
    groups
        .map(|(mode, _)| mode)
        .find(|mode| mode.chars().all(|c| c.is_ascii_lowercase() || "_|".contains(c)))
        .unwrap_or("")
}

fn variable_name<'t>(deref: &Instruction<'t>) -> Option<&'t str> {
    deref.text.strip_prefix("deref_var")?.trim_start().strip_prefix('&')?.split_whitespace().next()
}

/// `mode` is that of the variable that the first operand points into, if it does.
fn kind(instruction: &Instruction, mode: &str) -> InstKind {
    let name = instruction.name;
    let starts = |starts: &[&str]| starts_with_any(name, starts);
    if let Some((_, kind)) = WORK.iter().find(|work| instruction.text.contains(work.0)) {
        return *kind;
    }
    match instruction.form {
        Form::Deref => InstKind::Free,
        Form::Texture => InstKind::Texture,
        Form::Call => InstKind::Other,
        _ if starts(&["ddx", "ddy", "fddx", "fddy", "fwidth"]) => InstKind::Derivative,
        _ if starts(&["fis", "frexp", "frem", "pack_32", "pack_64", "pack_double", "unpack_32", "unpack_64"]) => {
            InstKind::Inspect
        }
        Form::Alu => InstKind::Arithmetic,
        _ if starts(&["decl_reg", "load_reg", "store_reg", "load_param", "resource_intel", "vulkan_resource"]) => {
            InstKind::Free
        }
        _ if starts(&["load_vulkan_descriptor", "load_scalar_arg", "load_vector_arg"]) => InstKind::Free,
        _ if starts(&["image_", "bindless_image_"]) => InstKind::Texture,
        _ if starts(&["export", "store_urb"]) => InstKind::StoreOutput,
        _ if starts(&["store", "copy_deref"]) && (name.contains("output") || mode == "shader_out") => {
            InstKind::StoreOutput
        }
        _ if starts(&["store", "copy_deref", "memcpy_deref"]) => InstKind::Store,
        _ if starts(&["load_ubo", "load_uniform", "load_push_", "load_preamble"]) => InstKind::LoadUniform,
        _ if starts(&["load_deref"]) && ["uniform", "ubo", "push_const"].contains(&mode) => InstKind::LoadUniform,
        _ if starts(&["load_deref"]) && ["shader_in", "system"].contains(&mode) => InstKind::LoadInput,
        _ if starts(&["load", "interp_deref"]) => {
            let is_input = name.contains("input") || name.contains("interp") || name.contains("barycentric");
            let is_attribute = instruction.index("mem_modes") == Some("shader_in");
            if is_input || is_attribute || instruction.sources.is_empty() {
                InstKind::LoadInput
            } else {
                InstKind::Load
            }
        }
        _ => InstKind::Other,
    }
}
