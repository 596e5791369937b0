//! Putting a module together, without what nothing uses any more.
//!
//! Interface variables, bindings, specialization constants and debug information stay even if they are unused,
//! and so do their types, names and decorations.

use ::spirv::{Decoration, Op as Spv, StorageClass};
use rustc_hash::FxHashMap;

use super::{Additions, WriteOptions};
use crate::front::spirv::code::{Id, encode};
use crate::front::spirv::grammar::Parts;
use crate::front::spirv::symbols::{Marks, Symbols};
use crate::front::spirv::unknown::is_unknown;
use crate::front::spirv::words::{HEADER_WORDS, Instruction, instructions, instructions_from, string_length};
use crate::front::spirv::{Module, string};

/// SPIR-V 1.4, from which on an entry point lists every variable of the module that it uses.
const WHOLE_INTERFACE_SINCE: u32 = 0x1_0400;

/// The sections of a module that come before its functions, in order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Section {
    Imports,
    /// From the memory model to the names.
    Names,
    Decorations,
    Declarations,
}

fn section(op: Option<Spv>) -> Section {
    match op {
        Some(Spv::Capability | Spv::Extension | Spv::ExtInstImport) => Section::Imports,
        Some(Spv::MemoryModel | Spv::EntryPoint | Spv::ExecutionMode | Spv::ExecutionModeId) => Section::Names,
        Some(Spv::ModuleProcessed) => Section::Decorations,
        Some(Spv::Line | Spv::NoLine) => Section::Declarations,
        Some(op) if op.is_debug() => Section::Names,
        Some(op) if op.is_annotation() => Section::Decorations,
        _ => Section::Declarations,
    }
}

/// The module with the `written` functions in place of their originals.
pub fn assemble(
    module: &Module,
    symbols: &Symbols,
    written: &FxHashMap<Id, Vec<u32>>,
    additions: &Additions,
    options: &WriteOptions,
) -> Vec<u32> {
    let words = module.words();
    let code = module.spans.first().map_or(words.len(), |(_, span)| span.start);
    // What stands between two functions goes with the first, and is no part of it.
    let ends = module.spans.iter().skip(1).map(|(_, span)| span.start).chain([words.len()]);
    let trailers: Vec<&[u32]> = module.spans.iter().zip(ends).map(|((_, span), end)| &words[span.end..end]).collect();
    let code_of =
        |(id, span): &(Id, std::ops::Range<usize>)| (*id, written.get(id).map_or(&words[span.clone()], |new| new));
    let functions: FxHashMap<Id, &[u32]> = module.spans.iter().map(code_of).collect();

    let lists_all = words[1] >= WHOLE_INTERFACE_SINCE;
    let new_interface = additions.variables.values().copied().filter(|_| lists_all).collect();
    let mut sweep =
        Sweep { symbols, options, new_interface, live: vec![false; symbols.table.len()], reached: Vec::new() };
    let roots = instructions(&words[..code]).chain(trailers.iter().flat_map(|words| instructions_from(words, 0)));
    if module.left_alone.is_some() {
        sweep.live.fill(true);
    } else {
        module.roots.iter().for_each(|root| sweep.mark(root.function));
        roots.for_each(|inst| sweep.mark_if_root(inst));
        sweep.spread(&functions);
        // A decoration that names further ids needs them only while its target stays.
        let decorations = instructions(&words[..code]).chain(instructions_from(&additions.decorations, 0));
        let mut waiting: Vec<_> =
            decorations.filter(|inst| matches!(inst.op(), Some(Spv::DecorateId | Spv::MemberDecorateIdEXT))).collect();
        while let Some(at) = waiting.iter().position(|inst| sweep.live[inst.operands()[0] as usize]) {
            let live: Vec<_> = waiting.extract_if(at.., |inst| sweep.live[inst.operands()[0] as usize]).collect();
            live.into_iter().for_each(|inst| sweep.mark_all_of(inst));
            sweep.spread(&functions);
        }
    }

    let mut output = words[..HEADER_WORDS].to_vec();
    globals(&words[..code], &symbols.words[words.len()..], additions)
        .into_iter()
        .for_each(|inst| sweep.copy(inst, &mut output));
    for ((id, _), trailer) in module.spans.iter().zip(trailers) {
        let body = if sweep.live[*id as usize] { functions[id] } else { &[] };
        instructions_from(body, 0).chain(instructions_from(trailer, 0)).for_each(|inst| sweep.copy(inst, &mut output));
    }
    output[3] = sweep.live.iter().rposition(|&live| live).map_or(1, |last| last as u32 + 1);
    output
}

/// The instructions before the first function, with the new ones at the ends of their sections.
fn globals<'a>(head: &'a [u32], declarations: &'a [u32], additions: &'a Additions) -> Vec<Instruction<'a>> {
    let mut globals: Vec<Instruction<'_>> = instructions(head).collect();
    let added = [
        (Section::Declarations, declarations),
        (Section::Decorations, &additions.decorations),
        (Section::Names, &additions.names),
        (Section::Imports, &additions.imports),
    ];
    for (home, added) in added {
        let end = globals.iter().position(|inst| section(inst.op()) > home).unwrap_or(globals.len());
        globals.splice(end..end, instructions_from(added, 0));
    }
    globals
}

/// Marks the ids that stay, and then copies what defines and annotates them.
struct Sweep<'a> {
    symbols: &'a Symbols,
    options: &'a WriteOptions,
    /// The variables that passes made, if entry points must list them.
    new_interface: Vec<Id>,
    /// By id, whether it stays.
    live: Vec<bool>,
    /// The live functions and global ids whose operands are yet to be marked.
    reached: Vec<Id>,
}

impl Sweep<'_> {
    fn mark(&mut self, id: Id) {
        let symbol = self.symbols[id];
        if !std::mem::replace(&mut self.live[id as usize], true) && (symbol.offset != 0 || symbol.op == Spv::Function) {
            self.reached.push(id);
        }
    }

    fn mark_all_of(&mut self, inst: Instruction<'_>) {
        if is_unknown(inst, self.symbols) {
            let symbols = self.symbols;
            inst.operands().iter().filter(|&&word| symbols[word].op != Spv::Nop).for_each(|&id| self.mark(id));
        } else if let Some(parts) = Parts::of(inst).filter(|_| !self.is_stripped(inst)) {
            parts.ty.into_iter().chain(parts.result).for_each(|id| self.mark(id));
            parts.visit_ids(|index| self.mark(parts.args[index]));
        }
    }

    fn is_private(&self, id: Id) -> bool {
        let class = self.symbols.pointee(id).map(|(class, _)| class);
        self.symbols[id].op == Spv::Variable && class == Some(StorageClass::Private)
    }

    fn mark_if_root(&mut self, inst: Instruction<'_>) {
        let Some(parts) = Parts::of(inst) else { return };
        let result = parts.result.unwrap_or(0);
        let is_decorated = self.symbols[result].marks.contains(Marks::PINNED);
        let is_root = match parts.op {
            Spv::EntryPoint => false,
            Spv::TypeForwardPointer => true,
            Spv::String => !self.options.strip_debug,
            Spv::Name | Spv::MemberName | Spv::Undef => false,
            op if op.is_type() || op.is_annotation() => false,
            _ if self.symbols.is_constant(result) || self.is_private(result) => is_decorated,
            _ => true,
        };
        if is_root {
            self.mark_all_of(inst);
        }
    }

    fn spread(&mut self, functions: &FxHashMap<Id, &[u32]>) {
        while let Some(id) = self.reached.pop() {
            match functions.get(&id) {
                Some(body) => instructions_from(body, 0).for_each(|inst| self.mark_all_of(inst)),
                None => {
                    let declaration = Instruction::at(&self.symbols.words, self.symbols[id].offset as usize);
                    declaration.into_iter().for_each(|inst| self.mark_all_of(inst));
                }
            }
        }
    }

    fn is_stripped(&self, inst: Instruction<'_>) -> bool {
        let WriteOptions { strip_debug, strip_nonsemantic, .. } = *self.options;
        let is_non_semantic = |set: Id| self.symbols[set].marks.contains(Marks::NON_SEMANTIC);
        let is_reflection = |word: u32| {
            use Decoration::{CounterBuffer, UserSemantic, UserTypeGOOGLE};
            matches!(Decoration::from_u32(word), Some(CounterBuffer | UserSemantic | UserTypeGOOGLE))
        };
        match (inst.op().filter(|_| strip_debug || strip_nonsemantic), inst.operands()) {
            // A string goes when nothing names it.
            (None | Some(Spv::String), _) => false,
            (Some(op), _) if op.is_debug() => strip_debug,
            (Some(Spv::ExtInstImport), &[set, ..])
            | (Some(Spv::ExtInst | Spv::ExtInstWithForwardRefsKHR), &[_, _, set, ..]) => {
                (strip_nonsemantic && is_non_semantic(set))
                    || (strip_debug && self.symbols[set].marks.contains(Marks::DEBUG_INFO))
            }
            (Some(Spv::DecorateString | Spv::DecorateId), &[_, decoration, ..])
            | (Some(Spv::MemberDecorateString), &[_, _, decoration, ..]) => {
                strip_nonsemantic && is_reflection(decoration)
            }
            (Some(Spv::Extension), name) => {
                let extensions =
                    ["SPV_KHR_non_semantic_info", "SPV_GOOGLE_hlsl_functionality1", "SPV_GOOGLE_user_type"];
                strip_nonsemantic && extensions.contains(&&*string(name))
            }
            _ => false,
        }
    }

    /// Appends an instruction, if it stays.
    fn copy(&self, inst: Instruction<'_>, output: &mut Vec<u32>) {
        let is_live = |&id: &Id| self.live.get(id as usize) != Some(&false);
        let Some(parts) = Parts::of(inst) else { return output.extend_from_slice(inst.words) };
        let annotates = parts.op.is_annotation() || matches!(parts.op, Spv::Name | Spv::MemberName);
        let subject = if annotates { parts.args.first().copied() } else { parts.result };
        if self.is_stripped(inst) || subject.is_some_and(|id| !is_live(&id)) {
            return;
        }
        if parts.op == Spv::EntryPoint {
            let (head, interface) = parts.args.split_at(2 + string_length(&parts.args[2..]).unwrap_or(0));
            let interface = interface.iter().chain(&self.new_interface).copied().filter(is_live);
            let operands: Vec<u32> = head.iter().copied().chain(interface).collect();
            return encode(output, Spv::EntryPoint, 0, 0, &operands);
        }
        output.extend_from_slice(inst.words);
    }
}
