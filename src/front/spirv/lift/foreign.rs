//! Lifting the instructions that pass through: they keep their place and their form, and only their operands change.

use ::spirv::{Dim, ImageOperands, Op as Spv};
use rspirv::grammar::GLSL_STD_450_INSTRUCTION_TABLE;
use smallvec::SmallVec;

use super::declarations::space_of;
use super::effects::pure_kind;
use super::{Error, Lifter};
use crate::front::spirv::code::Inst;
use crate::front::spirv::symbols::Marks;
use crate::front::spirv::{Instruction, grammar, unknown};
use crate::ir::{self, Builder, Foreign, ForeignId, Freedoms, InstKind, Leaf, Memory, Mode, Op, Space, Value, Word};

type Spelling = SmallVec<[Word; 4]>;

impl Lifter<'_, '_> {
    pub(super) fn lift_foreign(&mut self, source: &Inst) -> Result<(), Error> {
        if matches!(source.op, Spv::Load | Spv::Store) && self.symbols.pointee(source.args[0]).is_none() {
            return Err(Error::id(source.args[0], "is no pointer"));
        }
        let mut inst = self.describe(source);
        let (mut args, mut words) = self.operands(source)?;
        if self.samples_cube(source)
            && let Some(coordinate) = args.get_mut(1)
        {
            *coordinate =
                self.function.graph.try_op(Op::Fdirection, &[*coordinate], Mode::FREE, 0).unwrap_or(*coordinate);
        }
        // The IR has a stored value first.
        if let (Spv::Store, [Word::Operand { index: pointer, .. }, Word::Operand { index: value, .. }, ..]) =
            (source.op, &mut words[..])
        {
            std::mem::swap(pointer, value);
            args.swap(0, 1);
        }
        let mode = self.module.mode(source.result, Freedoms::all());
        let foreign = Foreign { opcode: source.op as u32, result_type: source.ty, words, mode };
        (inst.args, inst.tag) = (args, self.declarations.globals.add_foreign(foreign));
        if source.result != 0 && source.ty == 0 {
            return Err(Error::id(source.result, "is defined inside a function, and is no value"));
        }
        let at_most = [self.gives_image_size(source).then_some(i32::MAX.unsigned_abs()); 4];
        inst.result = (source.result != 0).then(|| self.leaf(source.result, Leaf { at_most, ..Leaf::default() }));
        self.push(inst);
        Ok(())
    }

    /// An instruction that is not understood is spelled by its very words. Each that is the number of a value that
    /// exists here counts as an operand, so that the value stays.
    pub(super) fn lift_unknown(&mut self, source: Instruction<'_>) {
        let result = unknown::result(source, self.symbols);
        let words = source.words.iter().skip(if result.is_some() { 3 } else { 1 });
        let args = words.filter_map(|&word| self.value(word).ok()).collect();
        let tag = self.spell(unknown::OPCODE, 0, source.words.iter().copied().map(Word::Fixed).collect());
        let result = result.map(|id| self.leaf(id, Leaf::default()));
        self.push(ir::Inst { name: "Unknown".into(), args, result, tag, line: self.here.line, ..ir::Inst::default() });
    }

    /// The tag for words that the writer is to repeat.
    pub(super) fn spell(&mut self, opcode: u32, result_type: u32, words: Spelling) -> ForeignId {
        self.declarations.globals.add_foreign(Foreign { opcode, result_type, words, mode: Mode::FREE })
    }

    /// An instruction's operands in the IR, and how they stand among its words.
    pub(super) fn operands(&mut self, source: &Inst) -> Result<(Vec<Value>, Spelling), Error> {
        let (symbols, mut args, mut words) = (self.symbols, Vec::new(), Spelling::new());
        for (at, &word) in source.args.iter().enumerate() {
            let is_fixed = !symbols.is_value(word) && (symbols[word].offset != 0 || symbols[word].op == Spv::Function);
            if source.is_id(at) && !is_fixed {
                words.push(Word::Operand { index: args.len() as u16, signed: symbols.is_signed(symbols[word].ty) });
                args.push(self.value(word)?);
            } else {
                words.push(Word::Fixed(word));
            }
        }
        Ok((args, words))
    }

    /// Whether an instruction gives sizes that are not negative as signed numbers. A texel buffer may be longer than that.
    fn gives_image_size(&self, source: &Inst) -> bool {
        let symbols = self.symbols;
        matches!(source.op, Spv::ImageQuerySize | Spv::ImageQuerySizeLod)
            && symbols.numeric(source.result).bits == 32
            && symbols.operands(symbols[source.args[0]].ty).get(1) != Some(&(Dim::DimBuffer as u32))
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

    /// The instruction without its operands and its result.
    fn describe(&self, source: &Inst) -> ir::Inst {
        let symbols = self.symbols;
        let pure = pure_kind(source, symbols);
        let glsl =
            symbols.extended(source, Marks::GLSL).and_then(|op| GLSL_STD_450_INSTRUCTION_TABLE.lookup_opcode(op));
        let mut inst = ir::Inst {
            name: glsl.map_or_else(|| grammar::name(source.op), |entry| entry.opname).into(),
            kind: pure.unwrap_or_default(),
            removable: pure.is_some(),
            line: self.here.line,
            ..ir::Inst::default()
        };
        let space = || symbols.pointee(source.args[0]).map(|(class, _)| space_of(class));
        match source.op {
            Spv::Load if space() == Some(Space::Input) => inst.kind = InstKind::LoadInput,
            Spv::Load => inst.kind = InstKind::Load,
            Spv::Store if space() == Some(Space::Output) => inst.kind = InstKind::StoreOutput,
            Spv::Store => inst.kind = InstKind::Store,
            Spv::ImageRead | Spv::ImageSparseRead => inst.reads = Some(Memory::BUFFERS),
            Spv::ImageWrite => (inst.kind, inst.writes) = (InstKind::Texture, Some(Memory::BUFFERS)),
            _ if pure.is_none() && glsl.is_some() => inst.kind = InstKind::Inspect,
            _ if source.ids().any(|id| symbols[id].op == Spv::Function) => {
                (inst.reads, inst.writes) = (Some(Memory::SHARED), Some(Memory::SHARED));
            }
            _ => {}
        }
        inst
    }
}
