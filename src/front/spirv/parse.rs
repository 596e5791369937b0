//! Reading a module: its ids, what is declared outside functions, and the order of its calls.

use ::spirv::{BuiltIn, Capability, Decoration, ExecutionModel, MAGIC_NUMBER, Op};
use rustc_hash::FxHashSet;

use super::calls::{self, Reference};
use super::grammar::Parts;
use super::words::{HEADER_WORDS, Instruction, instructions, string};
use super::{EntryPoint, Error, MAX_ID_BOUND, MAX_WORDS, Module, unknown};
use crate::front::spirv::code::Id;
use crate::front::spirv::symbols::{Marks, Symbol};
use crate::ir::Type;

pub fn parse(words: &[u32]) -> Result<Module, Error> {
    let bound = check_header(words)?;
    let mut module = Module { length: words.len(), ..Module::default() };
    module.symbols.words = words.to_vec();
    module.symbols.table = vec![Symbol::UNDEFINED; bound];
    module.symbols.arithmetic = vec![Type::I32, Type::F32];
    let mut reader = Reader { module, ..Reader::default() };
    let mut end = HEADER_WORDS;
    for inst in instructions(words) {
        reader.read(inst)?;
        end = inst.end();
    }
    if words.get(end).is_some_and(|word| word >> 16 == 0) {
        return Err(Error::instruction(Instruction { offset: end, words: &words[end..] }, "has a length of zero"));
    }
    let links = reader.capabilities.contains(&Capability::Linkage);
    let lacks_code = reader.module.spans.is_empty() && !links && reader.module.left_alone.is_none();
    if end < words.len() || reader.function.is_some() || !reader.has_memory_model || lacks_code {
        return Err(Error::CutShort);
    }
    let Reader { mut module, capabilities, forward_uses, references, .. } = reader;
    module.has_fast_math_modes = capabilities.contains(&Capability::FloatControls2);
    if capabilities.contains(&Capability::Kernel) {
        module.left_alone = Some("it is an OpenCL kernel".into());
    }
    for offset in module.unknown.clone() {
        if unknown::pin(offset, &mut module).is_none() {
            module.left_alone = Some(unknown::describe(module.instruction(offset)));
        }
    }
    module.annotations.sort_by_key(|&(target, _)| target);
    if module.left_alone.is_none() {
        let undefined = forward_uses.iter().find(|&&id| module.symbols[id].op == Op::Nop);
        let checked = undefined.map_or(Ok(()), |&id| Err(Error::id(id, "is used but never defined")));
        match (checked.and_then(|()| calls::connect(&mut module, &references, links)), module.unknown.first()) {
            // What looks wrong may be a result that the unknown instruction gives.
            (Err(_), Some(&offset)) => {
                module.left_alone = Some(unknown::describe(module.instruction(offset)));
                module.callees_first.clear();
            }
            (result, _) => result?,
        }
    }
    Ok(module)
}

/// Gives the id bound.
fn check_header(words: &[u32]) -> Result<usize, Error> {
    if words.first() != Some(&MAGIC_NUMBER) {
        return Err(Error::NotSpirv);
    }
    let bound = words.get(..HEADER_WORDS).ok_or(Error::CutShort)?[3] as usize;
    if words.len() > MAX_WORDS {
        return Err(Error::TooLarge { what: "size in words", limit: MAX_WORDS });
    }
    if bound > MAX_ID_BOUND {
        return Err(Error::TooLarge { what: "id bound", limit: MAX_ID_BOUND });
    }
    Ok(bound.max(1))
}

#[derive(Default)]
struct Reader {
    module: Module,
    /// The id and the offset of the function that has begun.
    function: Option<(Id, usize)>,
    has_memory_model: bool,
    capabilities: Vec<Capability>,
    /// The ids that were used before any definition.
    forward_uses: Vec<Id>,
    forward_pointers: FxHashSet<Id>,
    references: Vec<Reference>,
}

impl Reader {
    fn symbol(&mut self, id: Id) -> Result<&mut Symbol, Error> {
        let symbol = self.module.symbols.table.get_mut(id as usize).filter(|_| id != 0);
        symbol.ok_or(Error::id(id, "is outside the module's id bound"))
    }

    fn leave_alone(&mut self, reason: String) {
        self.module.left_alone.get_or_insert(reason);
    }

    fn read(&mut self, inst: Instruction<'_>) -> Result<(), Error> {
        if unknown::is_unknown(inst, &self.module.symbols) {
            match self.function {
                Some(_) => self.module.unknown.push(inst.offset),
                None => self.leave_alone(unknown::describe(inst)),
            }
            return Ok(());
        }
        let lacks_operand = || Error::instruction(inst, "lacks an operand");
        let parts = Parts::of(inst).ok_or_else(lacks_operand)?;
        let symbols = &self.module.symbols;
        let only_describes = parts.op.is_debug()
            || parts.op.is_annotation()
            || matches!(parts.op, Op::EntryPoint | Op::ExecutionMode | Op::ExecutionModeId | Op::Phi)
            || (matches!(parts.op, Op::ExtInst | Op::ExtInstWithForwardRefsKHR)
                && parts.args.first().is_some_and(|&set| symbols[set].marks.contains(Marks::NON_SEMANTIC)));
        let note_use = |index: usize| {
            let (id, is_call) = (parts.args[index], parts.op == Op::FunctionCall && index == 0);
            self.forward_uses.extend((symbols[id].op == Op::Nop).then_some(id));
            if is_call || (matches!(symbols[id].op, Op::Nop | Op::Function) && !only_describes) {
                self.references.push(Reference { user: self.function.map(|_| self.module.spans.len()), id, is_call });
            }
        };
        parts.visit_ids(note_use).ok_or_else(lacks_operand)?;
        if let Some(id) = parts.result {
            if self.forward_pointers.contains(&id) && !matches!(parts.op, Op::TypePointer | Op::TypeUntypedPointerKHR) {
                return Err(Error::id(id, "is announced as a pointer type, and is none"));
            }
            self.define(id, parts, inst)?;
        }
        match (parts.op, self.function) {
            (Op::Function, None) => self.function = parts.result.map(|id| (id, inst.offset)),
            (Op::FunctionEnd, Some((id, start))) => {
                self.module.spans.push((id, start..inst.end()));
                self.function = None;
            }
            (Op::Function | Op::FunctionEnd, _) | (Op::Label | Op::FunctionParameter, None) => {
                return Err(Error::instruction(inst, "is out of place"));
            }
            (Op::UntypedVariableKHR, Some(_)) => self.leave_alone("a function has an untyped variable".into()),
            (_, None) => self.read_global(parts, inst)?,
            _ => {}
        }
        Ok(())
    }

    fn define(&mut self, id: Id, parts: Parts<'_>, inst: Instruction<'_>) -> Result<(), Error> {
        let symbols = &self.module.symbols;
        let is_global = self.function.is_none() && parts.op != Op::Function;
        if self.module.left_alone.is_none() {
            if let Some(ty) = parts.ty.filter(|&ty| !symbols[ty].op.is_type()) {
                return Err(Error::id(ty, "is used as a type, and is none"));
            }
            // This also keeps types and constants from holding themselves.
            let held = match parts.op {
                Op::ConstantComposite | Op::TypeStruct => parts.args,
                Op::TypeVector | Op::TypeMatrix | Op::TypeArray | Op::TypeRuntimeArray => &parts.args[..1],
                _ => &[],
            };
            let is_missing = |part: &&Id| symbols[**part].op == Op::Nop && !self.forward_pointers.contains(part);
            if let Some(&part) = held.iter().find(is_missing) {
                return Err(Error::id(part, "is used before it is defined"));
            }
        }
        if !is_global && (parts.op.is_type() || parts.op.is_constant()) {
            return Err(Error::instruction(inst, "is out of place"));
        }
        let symbol = self.symbol(id)?;
        if symbol.op != Op::Nop {
            return Err(Error::id(id, "is defined twice"));
        }
        (symbol.op, symbol.ty, symbol.source) = (parts.op, parts.ty.unwrap_or(0), id);
        if is_global {
            symbol.offset = inst.offset as u32;
            self.module.symbols.declare(id);
        }
        Ok(())
    }

    fn read_global(&mut self, parts: Parts<'_>, inst: Instruction<'_>) -> Result<(), Error> {
        let args = parts.args;
        match parts.op {
            Op::Capability => self.read_capability(args[0]),
            Op::TypeForwardPointer => _ = self.forward_pointers.insert(args[0]),
            Op::MemoryModel => self.has_memory_model = true,
            Op::ExtInstImport => self.symbol(inst.words[1])?.marks = instruction_set(&string(args)),
            Op::EntryPoint => self.module.entry_points.push(EntryPoint {
                function: args[1],
                model: ExecutionModel::from_u32(args[0]),
                name: inst.offset as u32 + 3,
            }),
            Op::ExecutionMode | Op::ExecutionModeId => self.module.execution_modes.push(inst.offset),
            Op::DecorationGroup => self.leave_alone("it uses decoration groups".into()),
            Op::Name => self.symbol(args[0])?.name = inst.offset as u32 + 2,
            Op::MemberName => {
                self.module.symbols.members.entry((args[0], args[1])).or_default().name = inst.offset as u32 + 3
            }
            Op::Decorate | Op::DecorateId | Op::DecorateString => {
                self.symbol(args[0])?.marks |= marks(&args[1..]);
                self.module.annotations.push((args[0], inst.offset));
            }
            Op::MemberDecorate => {
                self.symbol(args[0])?.marks |= marks(&args[2..]) & Marks::INHERITED;
                let member = self.module.symbols.members.entry((args[0], args[1])).or_default();
                member.marks |= marks(&args[2..]);
                match (Decoration::from_u32(args[2]), args.get(3)) {
                    (Some(Decoration::Offset), Some(&bytes)) => member.start = bytes,
                    (Some(Decoration::MatrixStride), Some(&bytes)) => member.matrix_stride = bytes,
                    _ => {}
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn read_capability(&mut self, word: u32) {
        let Some(capability) = Capability::from_u32(word) else { return };
        if self.capabilities.contains(&capability) {
            return;
        }
        self.capabilities.push(capability);
        self.module.symbols.arithmetic.push(match capability {
            Capability::Int8 => Type::int(8),
            Capability::Int16 => Type::int(16),
            Capability::Int64 | Capability::Int64Atomics => Type::int(64),
            Capability::Float16 => Type::float(16),
            Capability::Float64 => Type::float(64),
            _ => return,
        });
    }
}

fn instruction_set(name: &str) -> Marks {
    match name {
        "GLSL.std.450" => Marks::GLSL,
        // Each version of the set keeps the numbers of the last.
        _ if name.starts_with("NonSemantic.Shader.DebugInfo.") => Marks::NON_SEMANTIC | Marks::DEBUG_INFO,
        _ if name.starts_with("NonSemantic.") => Marks::NON_SEMANTIC,
        // All operands of these are ids.
        _ if name.starts_with("SPV_AMD_") => Marks::empty(),
        _ => Marks::UNKNOWN_SET,
    }
}

/// What a decoration and its operands say.
fn marks(decoration: &[u32]) -> Marks {
    let built_in = decoration.get(1).copied().and_then(BuiltIn::from_u32);
    let own = match Decoration::from_u32(decoration[0]) {
        Some(Decoration::RelaxedPrecision) => return Marks::RELAXED,
        Some(Decoration::NoContraction) => return Marks::NO_CONTRACTION,
        Some(Decoration::FPFastMathMode | Decoration::NoSignedWrap | Decoration::NoUnsignedWrap) => {
            return Marks::empty();
        }
        Some(Decoration::BuiltIn) if built_in == Some(BuiltIn::Position) => Marks::POSITION,
        Some(Decoration::BuiltIn) if matches!(built_in, Some(BuiltIn::HelperInvocation | BuiltIn::RayTmaxKHR)) => {
            Marks::VOLATILE
        }
        Some(Decoration::Invariant) => Marks::INVARIANT,
        Some(Decoration::Volatile | Decoration::Coherent) => Marks::VOLATILE,
        Some(Decoration::NonWritable) => Marks::NON_WRITABLE,
        Some(Decoration::Offset | Decoration::ArrayStride) => Marks::LAID_OUT,
        Some(Decoration::RowMajor) => Marks::ROW_MAJOR,
        Some(Decoration::BufferBlock) => Marks::BUFFER_BLOCK,
        _ => Marks::empty(),
    };
    own | Marks::PINNED
}
