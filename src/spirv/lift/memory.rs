//! What a pointer points into, and what that means for its loads and stores.

use ::spirv::{Decoration, Op as Spv, StorageClass as Class};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Lifter;
use crate::ir::{InstKind, Memory};
use crate::prepare::{Body, Id, Inst, Marks, Symbols, pure_kind};

/// All buffers and images, since any two may be bound to the same bytes.
pub const BUFFERS: Memory = Memory(Memory::FIRST_FREE);

/// All of a workgroup's variables, which may overlap too.
const WORKGROUP: Memory = Memory(Memory::FIRST_FREE + 1);

/// What is known of a pointer.
#[derive(Clone, Copy)]
pub struct Access {
    class: Class,
    /// The variable that it points into, if that is known.
    variable: Option<Id>,
    /// The marks of that variable, of the members on the way, and of what it points to.
    marks: Marks,
    /// The offset of the name of the last member on the way, or of the variable.
    pub name: u32,
    /// Where it points in its block, in bytes, if that is fixed.
    start: Option<u32>,
    matrix_stride: u32,
}

impl Access {
    pub fn is_volatile(self) -> bool {
        self.marks.contains(Marks::VOLATILE)
    }

    pub fn is_declared_read_only(self) -> bool {
        self.is_buffer() && self.marks.contains(Marks::NON_WRITABLE) && !self.is_volatile()
    }

    pub fn is_row_major(self) -> bool {
        self.marks.contains(Marks::ROW_MAJOR)
    }

    fn is_buffer(self) -> bool {
        matches!(self.class, Class::StorageBuffer | Class::PhysicalStorageBuffer | Class::Image)
            || (self.class == Class::Uniform && (self.variable.is_none() || self.marks.contains(Marks::BUFFER_BLOCK)))
    }

    pub fn load_kind(self) -> InstKind {
        match self.class {
            Class::Input => InstKind::LoadInput,
            Class::UniformConstant => InstKind::Free,
            Class::Uniform | Class::PushConstant if !self.is_buffer() => InstKind::LoadUniform,
            _ => InstKind::Load,
        }
    }

    /// Where a load from a uniform buffer reads, if that is fixed and a vector's lanes lie side by side.
    pub fn uniform_offset(self) -> Option<u32> {
        self.start.filter(|_| self.class == Class::Uniform && !self.is_buffer() && !self.is_row_major())
    }

    pub fn store_kind(self) -> InstKind {
        if self.class == Class::Output { InstKind::StoreOutput } else { InstKind::Store }
    }
}

/// The variables whose address goes anywhere but into a load, a store, an access chain or a function of `GLSL.std.450`.
pub fn escaping(bodies: &[Body], symbols: &Symbols) -> FxHashSet<Id> {
    let (mut escaping, mut variable_of) = (FxHashSet::default(), FxHashMap::default());
    for block in bodies.iter().flat_map(|body| &body.blocks) {
        for inst in block.all_insts() {
            let variable =
                |id: Id| if symbols[id].op == Spv::Variable { Some(id) } else { variable_of.get(&id).copied() };
            match inst.op {
                _ if inst.is_access_chain() => {
                    variable_of.extend(variable(inst.args[0]).map(|root| (inst.result, root)))
                }
                Spv::Load => {}
                _ if symbols.extended(inst, Marks::GLSL).is_some() => {}
                _ if symbols.extended(inst, Marks::NON_SEMANTIC).is_some() => {}
                _ => escaping.extend(inst.ids().skip((inst.op == Spv::Store).into()).filter_map(variable)),
            }
        }
    }
    escaping
}

/// Whether a function's only effects are stores to its own variables and outputs.
pub fn leaves_buffers_alone(body: &Body, symbols: &Symbols) -> bool {
    body.blocks.iter().flat_map(|block| &block.insts).all(|inst| match inst.op {
        Spv::Store => {
            matches!(symbols.pointee(inst.args[0]), Some((Class::Function | Class::Private | Class::Output, _)))
        }
        _ => pure_kind(inst, symbols).is_some() || symbols.extended(inst, Marks::NON_SEMANTIC).is_some(),
    })
}

impl Lifter<'_> {
    /// `None` if `id` is no pointer.
    pub(super) fn access(&self, id: Id) -> Option<Access> {
        let (class, pointee) = self.symbols.pointee(id)?;
        let symbol = self.symbols[id];
        let variable = (symbol.op == Spv::Variable).then_some(id);
        let whole =
            Access { class, variable, marks: symbol.marks, name: symbol.name, start: Some(0), matrix_stride: 0 };
        let access = self.pointers.get(&id).copied().unwrap_or(whole);
        Some(Access { marks: access.marks | self.symbols[pointee].marks, ..access })
    }

    /// Takes note of where an access chain leads.
    pub(super) fn follow_chain(&mut self, chain: &Inst) -> Option<()> {
        let (symbols, base) = (self.symbols, chain.args[0]);
        let (mut access, mut ty) = (self.access(base)?, symbols.pointee(base)?.1);
        // The chain leaves the other members behind, and a position with them.
        let own = self.pointers.get(&base).map_or(symbols[base].marks, |base| base.marks);
        access.marks = own | (access.marks & Marks::BUFFER_BLOCK);
        for index in chain.args[1..].iter().map(|&index| symbols.index(index)) {
            let part = symbols.part(ty, index)?;
            let step = match symbols[ty].op {
                Spv::TypeStruct => {
                    let member = symbols.members.get(&(ty, index?)).copied().unwrap_or_default();
                    access.marks |= member.marks;
                    (access.name, access.matrix_stride) = (member.name, member.matrix_stride);
                    Some(member.start)
                }
                Spv::TypeMatrix => index.and_then(|index| index.checked_mul(access.matrix_stride)),
                Spv::TypeVector => index.and_then(|index| index.checked_mul(u32::from(symbols[part].numeric.bits) / 8)),
                _ => index.and_then(|index| index.checked_mul(self.module.decoration(ty, Decoration::ArrayStride)?)),
            };
            access.start = access.start.zip(step).and_then(|(start, step)| start.checked_add(step));
            ty = part;
        }
        self.pointers.insert(chain.result, access);
        Some(())
    }

    /// Whether the memory stays the same while the function runs.
    pub(super) fn is_read_only(&self, access: Access) -> bool {
        let at_rest = access.is_buffer() && self.buffers_rest;
        !access.is_volatile() && (at_rest || !self.is_writable(access))
    }

    /// A buffer that is declared read-only may be bound to the same bytes as another, and some programs count on that.
    /// Beside a position it is taken at its word, as Mesa takes it, or an unrelated store would change the position.
    fn is_writable(&self, access: Access) -> bool {
        access.load_kind() == InstKind::Load && !(self.symbols.has_position && access.is_declared_read_only())
    }

    /// The memory that an access reads or writes; `None` if the shader cannot write it.
    pub(super) fn memory(&self, access: Access) -> Option<Memory> {
        Some(match access.variable {
            _ if !self.is_writable(access) => return None,
            _ if access.is_buffer() => BUFFERS,
            _ if access.class == Class::Workgroup => WORKGROUP,
            _ if access.class == Class::Output && access.marks.contains(Marks::INVARIANT) => Memory::INVARIANT,
            _ if access.class == Class::Output && access.marks.contains(Marks::POSITION) => Memory::POSITION,
            Some(variable) if !self.escaping.contains(&variable) => Memory(WORKGROUP.0 + variable),
            _ => Memory::SHARED,
        })
    }
}
