//! Making a vertex shader store its outputs in a buffer.
//!
//! before: `void main() { colour = f(); }`
//! after:  `void main() { colour = f(); capture(); }`, which does `words[lane * VERTICES + gl_VertexIndex] = colour[lane]`
//!
//! The outputs can then be compared, and the driver cannot drop them although nothing is rasterized.

use spirv::{BuiltIn, Decoration, Op, StorageClass};

use super::layout::Cell;
use crate::front::spirv::{append, instructions};
use crate::tools::measure::Error;
use crate::tools::measure::declarations::Declarations;
use crate::tools::measure::interface::{Binding, EntryPoint};
use crate::tools::measure::types::Number;

/// More lanes than any device lets a vertex shader write.
const MAX_LANES: usize = 1024;
/// The words of a module's header that hold its version and its id bound, and the header's length.
const VERSION: usize = 1;
const BOUND: usize = 3;
const HEADER: usize = 5;
/// The first versions that have the `StorageBuffer` class, and that list every variable in an entry point.
const SPIRV_1_3: u32 = 0x1_03_00;
const SPIRV_1_4: u32 = 0x1_04_00;

/// One number that a vertex shader outputs.
pub(super) struct Lane {
    pub cell: Cell,
    variable: u32,
    /// The indices that lead to it.
    path: Vec<u32>,
    ty: u32,
}

/// The lanes of the position, and then those of each location in order.
pub(super) fn lanes(declarations: &Declarations, entry: &EntryPoint) -> Vec<Lane> {
    let is_kept = |id, member| {
        declarations.decoration(id, member, Decoration::BuiltIn).is_none_or(|which| which == BuiltIn::Position as u32)
    };
    let is_output = |&id: &u32| declarations.definition(id).1.first() == Some(&(StorageClass::Output as u32));
    let mut variables: Vec<u32> =
        entry.variables.iter().copied().filter(|id| is_output(id) && is_kept(*id, None)).collect();
    variables.sort_by_key(|&id| {
        let of_member = |what| declarations.decoration(declarations.pointee(id)?, Some(0), what);
        [Decoration::Location, Decoration::Component]
            .map(|what| declarations.decoration(id, None, what).or(of_member(what)))
    });
    let whole = |variable| Some((variable, declarations.pointee(variable)?, Vec::new()));
    let (mut pending, mut lanes) = (Vec::from_iter(variables.into_iter().rev().filter_map(whole)), Vec::new());
    while let Some((variable, ty, path)) = pending.pop().filter(|_| lanes.len() < MAX_LANES) {
        let parts = match declarations.definition(ty) {
            (Op::TypeVector | Op::TypeMatrix, &[part, count]) => vec![part; MAX_LANES.min(count as usize)],
            (Op::TypeArray, &[part, length]) => {
                vec![part; MAX_LANES.min(declarations.constant(length).unwrap_or(0) as usize)]
            }
            (Op::TypeStruct, members) => members.to_vec(),
            _ => Vec::new(),
        };
        let parts = parts.into_iter().enumerate().rev().filter(|&(index, _)| is_kept(ty, Some(index as u32)));
        pending.extend(parts.map(|(index, part)| (variable, part, [&path[..], &[index as u32]].concat())));
        lanes.extend(Cell::of(declarations, ty).map(|cell| Lane { cell, variable, path, ty }));
    }
    lanes
}

/// The module, with an entry point that also stores each of its [`lanes`] as 32 bits, in a buffer at `sink`.
pub(super) fn capturing(
    words: &[u32],
    declarations: &Declarations,
    entry: &EntryPoint,
    sink: Binding,
    vertices: u32,
) -> Result<Vec<u32>, Error> {
    let is_own = |operands: &[u32]| operands.get(1) == Some(&entry.function);
    let header = instructions(words).find(|inst| inst.op() == Some(Op::Function) && is_own(inst.operands()));
    let Some(&[void, _, _, signature]) = header.map(|inst| inst.operands()) else {
        return Err(Error::Module("its entry point has no body".into()));
    };
    let mut added = Additions::new(declarations, words[BOUND], words[VERSION]);
    let capture = added.capture_function(entry, [void, signature], sink, vertices);

    let (mut module, mut is_inside) = (words[..HEADER].to_vec(), false);
    for instruction in instructions(words) {
        let (op, operands) = (instruction.op().unwrap_or(Op::Nop), instruction.operands());
        match op {
            Op::EntryPoint if is_own(operands) => {
                append(&mut module, op, &[operands, &added.interface].concat());
                continue;
            }
            Op::Function => {
                is_inside = is_own(operands);
                module.append(&mut added.globals);
            }
            Op::Return if is_inside => append(&mut module, Op::FunctionCall, &[void, added.id(), capture]),
            // Decorations end where the first of these stands.
            _ if op.is_type() || op == Op::Line || op == Op::NoLine => module.append(&mut added.decorations),
            _ => {}
        }
        module.extend(instruction.words);
    }
    module.extend(added.code);
    module[BOUND] = added.bound;
    Ok(module)
}

/// New instructions, by the section of the module that they go in.
struct Additions<'a> {
    declarations: &'a Declarations<'a>,
    bound: u32,
    version: u32,
    interface: Vec<u32>,
    decorations: Vec<u32>,
    globals: Vec<u32>,
    code: Vec<u32>,
}

impl<'a> Additions<'a> {
    fn new(declarations: &'a Declarations<'a>, bound: u32, version: u32) -> Self {
        let (interface, decorations, globals, code) = Default::default();
        Self { declarations, bound, version, interface, decorations, globals, code }
    }

    fn capture_function(
        &mut self,
        entry: &EntryPoint,
        [void, signature]: [u32; 2],
        sink: Binding,
        vertices: u32,
    ) -> u32 {
        let (word, float) = (self.scalar(Op::TypeInt, &[32, 0]), self.scalar(Op::TypeFloat, &[32]));
        let (buffer, word_pointer) = self.sink(word, sink);
        let (function, label) = (self.value(Op::Function, void, &[0, signature]), self.id());
        append(&mut self.code, Op::Label, &[label]);
        let vertex = self.vertex_index(entry, word);
        for (number, lane) in (0..).zip(lanes(self.declarations, entry)) {
            let path = lane.path.iter().map(|&index| self.global(Op::Constant, word, index));
            let chain: Vec<u32> = [lane.variable].into_iter().chain(path).collect();
            let pointer = self.ty(Op::TypePointer, &[StorageClass::Output as u32, lane.ty]);
            let source = self.value(Op::AccessChain, pointer, &chain);
            let value = self.value(Op::Load, lane.ty, &[source]);
            let (value, ty) = match lane.cell {
                Cell { bytes: 4, .. } => (value, lane.ty),
                Cell { kind: Number::Float, .. } => (self.value(Op::FConvert, float, &[value]), float),
                _ => (self.value(Op::UConvert, word, &[value]), word),
            };
            let bits = if ty == word { value } else { self.value(Op::Bitcast, word, &[value]) };
            let [zero, first] = [0, number * vertices].map(|value| self.global(Op::Constant, word, value));
            let index = self.value(Op::IAdd, word, &[first, vertex]);
            let place = self.value(Op::AccessChain, word_pointer, &[buffer, zero, index]);
            append(&mut self.code, Op::Store, &[place, bits]);
        }
        append(&mut self.code, Op::Return, &[]);
        append(&mut self.code, Op::FunctionEnd, &[]);
        function
    }

    /// Declares `buffer { uint words[]; }`. Gives its variable, and the type of a pointer to one word.
    fn sink(&mut self, word: u32, (set, binding): Binding) -> (u32, u32) {
        let (class, kind) = match self.version >= SPIRV_1_3 {
            true => (StorageClass::StorageBuffer as u32, Decoration::Block),
            false => (StorageClass::Uniform as u32, Decoration::BufferBlock),
        };
        let array = self.ty(Op::TypeRuntimeArray, &[word]);
        let block = self.ty(Op::TypeStruct, &[array]);
        let pointer = self.ty(Op::TypePointer, &[class, block]);
        let variable = self.global(Op::Variable, pointer, class);
        self.decorate(array, Decoration::ArrayStride, 4);
        self.decorate(variable, Decoration::DescriptorSet, set);
        self.decorate(variable, Decoration::Binding, binding);
        append(&mut self.decorations, Op::Decorate, &[block, kind as u32]);
        append(&mut self.decorations, Op::MemberDecorate, &[block, 0, Decoration::Offset as u32, 0]);
        self.interface.extend((self.version >= SPIRV_1_4).then_some(variable));
        (variable, self.ty(Op::TypePointer, &[class, word]))
    }

    /// Loads it. An entry point may have only one variable for a built-in.
    fn vertex_index(&mut self, entry: &EntryPoint, word: u32) -> u32 {
        let (declarations, index) = (self.declarations, BuiltIn::VertexIndex as u32);
        let own =
            entry.variables.iter().find(|&&id| declarations.decoration(id, None, Decoration::BuiltIn) == Some(index));
        let (variable, ty) = own.and_then(|&id| Some((id, declarations.pointee(id)?))).unwrap_or_else(|| {
            let pointer = self.ty(Op::TypePointer, &[StorageClass::Input as u32, word]);
            let variable = self.global(Op::Variable, pointer, StorageClass::Input as u32);
            self.decorate(variable, Decoration::BuiltIn, index);
            self.interface.push(variable);
            (variable, word)
        });
        self.value(Op::Load, ty, &[variable])
    }

    fn id(&mut self) -> u32 {
        self.bound += 1;
        self.bound - 1
    }

    fn decorate(&mut self, id: u32, decoration: Decoration, value: u32) {
        append(&mut self.decorations, Op::Decorate, &[id, decoration as u32, value]);
    }

    /// A scalar type may be declared only once, unlike pointers, aggregates and constants.
    fn scalar(&mut self, op: Op, operands: &[u32]) -> u32 {
        let known = self.declarations.globals.iter().find(|parts| parts.op == op && parts.args == operands);
        known.and_then(|parts| parts.result).unwrap_or_else(|| self.ty(op, operands))
    }

    fn ty(&mut self, op: Op, operands: &[u32]) -> u32 {
        let id = self.id();
        append(&mut self.globals, op, &[&[id], operands].concat());
        id
    }

    fn global(&mut self, op: Op, ty: u32, operand: u32) -> u32 {
        let id = self.id();
        append(&mut self.globals, op, &[ty, id, operand]);
        id
    }

    fn value(&mut self, op: Op, ty: u32, operands: &[u32]) -> u32 {
        let id = self.id();
        append(&mut self.code, op, &[&[ty, id], operands].concat());
        id
    }
}
