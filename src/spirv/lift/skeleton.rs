//! Lifting the instructions that stay in place.

use ::spirv::{Dim, ImageOperands, Op as Spv};
use rspirv::grammar::GLSL_STD_450_INSTRUCTION_TABLE;

use super::memory::BUFFERS;
use super::numbering::Lifetime;
use super::{Error, Lifter, is_value};
use crate::ir::{self, Builder, InstKind, Leaf, Memory, Mode, Op, Type, Value};
use crate::prepare::{Inst, Marks, Words, pure_kind};
use crate::spirv::grammar;

impl Lifter<'_> {
    pub(super) fn lift_opaque(&mut self, source: &Inst) -> Result<(), Error> {
        let symbols = self.symbols;
        if source.is_access_chain() {
            self.follow_chain(source);
        }
        let (mut inst, mut leaf, lifetime) = self.describe(source)?;
        inst.args = self.operands(source)?;
        if self.samples_cube(source)
            && let Some(coordinate) = inst.args.get_mut(1)
        {
            *coordinate =
                self.function.graph.try_op(Op::Fdirection, &[*coordinate], Mode::FREE, 0).unwrap_or(*coordinate);
        }
        let shareable = lifetime.filter(|_| !symbols[source.result].marks.contains(Marks::PINNED));
        let key = shareable.and_then(|lifetime| self.numbering.key(self.spelling(source, &inst.args), lifetime));
        if let Some(value) = key.as_ref().and_then(|key| self.numbering.find(key, inst.kind)) {
            self.values.insert(source.result, value);
            return Ok(());
        }
        if is_value(source.result, symbols) {
            leaf.uniform &= inst.args.iter().all(|&arg| self.is_uniform(arg));
            let result = self.leaf(source.result, leaf);
            inst.result = Some(result);
            if let Some(key) = key {
                self.numbering.insert(key, result);
            }
        }
        if source.op == Spv::Store {
            inst.args.swap(0, 1);
        }
        if !inst.removable && inst.kind != InstKind::Free {
            self.numbering.end_epoch();
        }
        self.function[self.here.block].insts.push(inst);
        Ok(())
    }

    /// Whether only the direction of an instruction's coordinate matters. Gradients share its scale, be they given
    /// or taken from the neighbours for an implicit level of detail.
    fn samples_cube(&self, source: &Inst) -> bool {
        let symbols = self.symbols;
        let options = match source.op {
            Spv::ImageSampleExplicitLod => source.args.get(2),
            Spv::ImageSampleDrefExplicitLod | Spv::ImageGather | Spv::ImageDrefGather => source.args.get(3),
            _ => return false,
        };
        let image =
            symbols.operands(symbols[source.args[0]].ty).first().map_or(&[][..], |&image| symbols.operands(image));
        let coordinate = symbols.numeric(source.args[1]);
        matches!(image, &[_, dim, _, 0, ..] if dim == Dim::DimCube as u32)
            && coordinate.lanes == 3
            && !self.controls.is_special(coordinate)
            && options.is_none_or(|options| options & ImageOperands::GRAD.bits() == 0)
    }

    /// An instruction's opcode, mode, type and operands, with the values of the IR in place of ids.
    fn spelling(&self, source: &Inst, args: &[Value]) -> Words {
        let symbol = self.symbols[source.result];
        let mode = self.module.mode(source.result, ir::Freedoms::all());
        let head = source.op as u32 | u32::from(mode.granted.bits()) << 16 | u32::from(mode.relaxed) << 24;
        let mut args = args.iter().map(|&arg| usize::from(arg) as u32);
        let operands = source.args.iter().enumerate().map(|(index, &word)| {
            if source.is_id(index) && is_value(word, self.symbols) { args.next().unwrap_or(word) } else { word }
        });
        [head, symbol.ty].into_iter().chain(operands).collect()
    }

    /// The instruction without its operands; its result, which is uniform if it only depends on them; and how long
    /// a repeat gives the same value, if it ever does.
    fn describe(&self, source: &Inst) -> Result<(ir::Inst, Leaf, Option<Lifetime>), Error> {
        let symbols = self.symbols;
        let pure = pure_kind(source, symbols);
        let glsl =
            symbols.extended(source, Marks::GLSL).and_then(|op| GLSL_STD_450_INSTRUCTION_TABLE.lookup_opcode(op));
        let mut inst = ir::Inst {
            name: glsl.map_or_else(|| grammar::name(source.op), |entry| entry.opname).into(),
            kind: pure.unwrap_or_default(),
            removable: pure.is_some(),
            tag: self.here.tag,
            ..ir::Inst::default()
        };
        let uniform = matches!(pure, Some(InstKind::Free | InstKind::Arithmetic | InstKind::Inspect));
        let (mut leaf, mut lifetime) = (Leaf { uniform, ..Leaf::default() }, pure.map(|_| Lifetime::Function));
        let pointer = || self.access(source.args[0]).ok_or(Error::id(symbols[source.args[0]].source, "is no pointer"));
        match source.op {
            Spv::Load => {
                let access = pointer()?;
                (inst.kind, inst.reads) = (access.load_kind(), self.memory(access));
                inst.removable &= !access.is_volatile();
                let is_read_only = inst.removable && self.is_read_only(access);
                lifetime = inst.removable.then_some(if is_read_only { Lifetime::Function } else { Lifetime::Epoch });
                leaf.uniform = (is_read_only || access.is_declared_read_only()) && inst.kind != InstKind::LoadInput;
                (leaf.name, leaf.offset) = (self.module.name_at(access.name), access.uniform_offset());
                leaf.row_major = access.is_row_major() && symbols.numeric(source.result).is_matrix();
                inst.name = access_name(inst.kind).into();
            }
            Spv::Store if !is_value(source.args[1], symbols) => {
                return Err(Error::id(symbols[source.args[1]].source, "is stored, and is no value"));
            }
            Spv::Store => {
                let access = pointer()?;
                (inst.kind, inst.writes) = (access.store_kind(), self.memory(access));
                let ty = symbols.numeric(source.args[1]);
                let may_skip =
                    ty != Type::OPAQUE && !ty.is_matrix() && source.is_plain_access() && !access.is_volatile();
                inst.write_mask = may_skip.then(|| (1 << ty.lanes) - 1);
                inst.name = access_name(inst.kind).into();
            }
            Spv::Variable => lifetime = None,
            Spv::SampledImage => lifetime = Some(Lifetime::Block),
            Spv::ImageRead | Spv::ImageSparseRead => (inst.reads, lifetime) = (Some(BUFFERS), None),
            Spv::ImageWrite => (inst.kind, inst.writes) = (InstKind::Texture, Some(BUFFERS)),
            Spv::FunctionCall => (inst.reads, inst.writes) = (Some(Memory::SHARED), Some(Memory::SHARED)),
            _ if symbols.extended(source, Marks::DEBUG_INFO).is_some() => inst.kind = InstKind::Free,
            _ if pure.is_none() => {
                // A copy names its target first, and an atomic has one pointer.
                let mut memories = source.ids().filter_map(|id| self.memory(self.access(id)?));
                inst.writes = memories.next();
                inst.reads = memories.next().or(inst.writes);
                inst.kind = if glsl.is_some() { InstKind::Inspect } else { InstKind::Other };
            }
            _ => {}
        }
        Ok((inst, leaf, lifetime))
    }
}

fn access_name(kind: InstKind) -> &'static str {
    match kind {
        InstKind::LoadInput => "load_input",
        InstKind::LoadUniform => "load_uniform",
        InstKind::StoreOutput => "store_output",
        InstKind::Store => "store",
        _ => "load",
    }
}
