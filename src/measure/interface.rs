//! What a pipeline must offer a module: descriptors, push constants, vertex attributes and attachments.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::CString;

use ash::vk;
use rustc_hash::FxHashMap;
use spirv::{BuiltIn, Decoration, Dim, ExecutionMode, ExecutionModel, Op, StorageClass};

use super::Error;
use crate::spirv::{instructions, string};

/// More locations than any device has for one stage's inputs or outputs.
const MAX_LOCATIONS: u32 = 256;

/// The descriptors given to an array whose length is left to the application.
const OPEN_ARRAY_LENGTH: u32 = 16;

/// A module's side of a pipeline.
#[derive(Debug, Default)]
pub(super) struct Interface {
    /// Those for vertex, fragment and compute shaders.
    pub entry_points: Vec<EntryPoint>,
    /// The type and count of each set and binding.
    pub descriptors: BTreeMap<(u32, u32), (vk::DescriptorType, u32)>,
    pub has_push_constants: bool,
    /// Specialization constants that size the workgroup and default to 0, with which nothing can be compiled.
    pub unset_sizes: BTreeSet<u32>,
    /// By their indices, in order.
    pub input_attachments: Vec<Location>,
}

#[derive(Debug)]
pub(super) struct EntryPoint {
    pub name: CString,
    pub stage: vk::ShaderStageFlags,
    /// In order, without built-ins.
    pub inputs: Vec<Location>,
    outputs: Vec<Location>,
}

/// What one numbered input, output or attachment holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Location {
    pub number: u32,
    pub kind: Number,
    pub bits: u32,
    pub lanes: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Number {
    Unsigned,
    Signed,
    Float,
}

impl EntryPoint {
    pub fn colour_targets(&self) -> &[Location] {
        if self.stage == vk::ShaderStageFlags::FRAGMENT { &self.outputs } else { &[] }
    }
}

impl Location {
    /// A format that fills it and needs no conversion, with the format's size in bytes.
    pub fn attribute_format(self) -> (vk::Format, u32) {
        match (self.bits, self.lanes) {
            (64, 1 | 2) => (self.of_its_kind(vk::Format::R64G64_UINT), 16),
            (64, _) => (self.of_its_kind(vk::Format::R64G64B64A64_UINT), 32),
            _ => (self.attachment_format(), 16),
        }
    }

    pub fn attachment_format(self) -> vk::Format {
        self.of_its_kind(vk::Format::R32G32B32A32_UINT)
    }

    /// Vulkan numbers each wide format as unsigned, signed and float, in a row.
    fn of_its_kind(self, unsigned: vk::Format) -> vk::Format {
        vk::Format::from_raw(unsigned.as_raw() + self.kind as i32)
    }

    /// The number of the location that follows it.
    fn end(self) -> u32 {
        self.number.saturating_add(if self.bits == 64 && self.lanes > 2 { 2 } else { 1 })
    }
}

/// All that matters here about a type. A pointer has that of what it points at.
#[derive(Clone, Default)]
struct Type {
    /// What it would fill as an input or output at location 0; for an image, its texel.
    locations: Vec<Location>,
    /// Its members say where they go.
    is_placed: bool,
    /// What it is bound as, unless its storage class says otherwise.
    descriptor: Option<(vk::DescriptorType, u32)>,
}

impl Type {
    fn append(&mut self, part: &Type, at: Option<u32>) {
        let start = at.unwrap_or_else(|| self.locations.last().map_or(0, |last| last.end()));
        let moved = part.locations.iter().map(|&l| Location { number: l.number.saturating_add(start), ..l });
        self.locations.extend(moved.filter(|location| location.number < MAX_LOCATIONS));
        self.locations.truncate(MAX_LOCATIONS as usize);
    }

    fn repeated(&self, times: u32) -> Type {
        let descriptor = self.descriptor.map(|(ty, count)| (ty, count.saturating_mul(times)));
        let mut array = Type { descriptor, ..Type::default() };
        (0..times.min(MAX_LOCATIONS)).for_each(|_| array.append(self, None));
        array
    }

    fn bound_as(descriptor: vk::DescriptorType) -> Type {
        Type { descriptor: Some((descriptor, 1)), ..Type::default() }
    }
}

#[derive(Default)]
struct Reader {
    /// By id, member and decoration: the first literal, or 0.
    decorations: FxHashMap<(u32, Option<u32>, u32), u32>,
    constants: FxHashMap<u32, u32>,
    types: FxHashMap<u32, Type>,
    /// The constants that give a workgroup's size.
    sizes: Vec<u32>,
    /// Each input and output variable.
    placed: FxHashMap<u32, (StorageClass, Vec<Location>)>,
    interface: Interface,
}

impl Interface {
    pub fn read(words: &[u32]) -> Result<Self, Error> {
        let mut reader = Reader::default();
        let mut entry_points = Vec::new();
        for (op, operands) in instructions(words).filter_map(|inst| Some((inst.op()?, inst.operands()))) {
            match (op, operands) {
                (Op::EntryPoint, [model, _, rest @ ..]) => entry_points.push((*model, rest)),
                _ => reader.declare(op, operands),
            }
        }
        let entry_points: Vec<_> =
            entry_points.iter().filter_map(|(model, rest)| reader.entry_point(*model, rest)).collect();
        if entry_points.is_empty() {
            return Err(Error::Module("it has no vertex, fragment or compute entry point".into()));
        }
        let unset = reader.sizes.iter().filter(|size| reader.constants.get(size) == Some(&0));
        let unset_sizes = unset.filter_map(|&size| reader.decoration(size, None, Decoration::SpecId)).collect();
        let input_attachments = merged(reader.interface.input_attachments);
        Ok(Interface { entry_points, input_attachments, unset_sizes, ..reader.interface })
    }
}

impl Reader {
    fn decoration(&self, id: u32, member: Option<u32>, decoration: Decoration) -> Option<u32> {
        self.decorations.get(&(id, member, decoration as u32)).copied()
    }

    fn ty(&self, id: u32) -> Type {
        self.types.get(&id).cloned().unwrap_or_default()
    }

    fn declare(&mut self, op: Op, operands: &[u32]) {
        match (op, operands) {
            (Op::Decorate, &[id, decoration, ref rest @ ..]) => {
                self.decorations.insert((id, None, decoration), rest.first().copied().unwrap_or(0));
            }
            (Op::MemberDecorate, &[id, member, decoration, value]) => {
                self.decorations.insert((id, Some(member), decoration), value);
            }
            (Op::Constant | Op::SpecConstant, &[_, id, value, ..]) => {
                self.constants.insert(id, value);
            }
            (Op::ExecutionModeId, &[_, mode, ref sizes @ ..]) if mode == ExecutionMode::LocalSizeId as u32 => {
                self.sizes.extend(sizes);
            }
            (Op::SpecConstantComposite, &[_, id, ref sizes @ ..])
                if self.decoration(id, None, Decoration::BuiltIn) == Some(BuiltIn::WorkgroupSize as u32) =>
            {
                self.sizes.extend(sizes);
            }
            (Op::Variable, &[ty, id, class, ..]) => {
                if let Some(class) = StorageClass::from_u32(class).filter(|&class| class != StorageClass::Function) {
                    self.variable(id, class, self.ty(ty));
                }
            }
            (_, &[id, ref operands @ ..]) => {
                let ty = self.read_type(op, id, operands);
                self.types.extend(ty.map(|ty| (id, ty)));
            }
            _ => {}
        }
    }

    fn read_type(&self, op: Op, id: u32, operands: &[u32]) -> Option<Type> {
        use vk::DescriptorType as Bound;
        let scalar =
            |kind, bits| Type { locations: vec![Location { number: 0, kind, bits, lanes: 1 }], ..Type::default() };
        Some(match (op, operands) {
            (Op::TypeFloat, &[bits, ..]) => scalar(Number::Float, bits),
            (Op::TypeInt, &[bits, signed]) => scalar(if signed == 0 { Number::Unsigned } else { Number::Signed }, bits),
            (Op::TypeVector, &[lane, lanes]) => {
                let mut vector = self.ty(lane);
                vector.locations.first_mut()?.lanes = lanes.clamp(1, 4);
                vector
            }
            (Op::TypeMatrix, &[column, columns]) => self.ty(column).repeated(columns),
            (Op::TypeArray, &[element, length]) => {
                self.ty(element).repeated(self.constants.get(&length).copied().unwrap_or(OPEN_ARRAY_LENGTH))
            }
            (Op::TypeRuntimeArray, &[element]) => self.ty(element).repeated(OPEN_ARRAY_LENGTH),
            (Op::TypePointer, &[_, pointee]) => self.ty(pointee),
            (Op::TypeStruct, members) => {
                let is_storage = self.decoration(id, None, Decoration::BufferBlock).is_some();
                let mut block = Type::bound_as(if is_storage { Bound::STORAGE_BUFFER } else { Bound::UNIFORM_BUFFER });
                for (member, &ty) in (0..).zip(members) {
                    let at = self.decoration(id, Some(member), Decoration::Location);
                    block.is_placed |= at.is_some();
                    block.append(&self.ty(ty), at);
                }
                block
            }
            (Op::TypeImage, &[texel, dim, _, _, _, sampled, ..]) => {
                let bound = match (Dim::from_u32(dim)?, sampled == 2) {
                    (Dim::DimSubpassData, _) => Bound::INPUT_ATTACHMENT,
                    (Dim::DimBuffer, true) => Bound::STORAGE_TEXEL_BUFFER,
                    (Dim::DimBuffer, false) => Bound::UNIFORM_TEXEL_BUFFER,
                    (_, true) => Bound::STORAGE_IMAGE,
                    (_, false) => Bound::SAMPLED_IMAGE,
                };
                Type { locations: self.ty(texel).locations, ..Type::bound_as(bound) }
            }
            (Op::TypeSampledImage, &[image]) => match self.ty(image).descriptor?.0 {
                Bound::SAMPLED_IMAGE => Type::bound_as(Bound::COMBINED_IMAGE_SAMPLER),
                buffer => Type::bound_as(buffer),
            },
            (Op::TypeSampler, _) => Type::bound_as(Bound::SAMPLER),
            (Op::TypeAccelerationStructureKHR, _) => Type::bound_as(Bound::ACCELERATION_STRUCTURE_KHR),
            _ => return None,
        })
    }

    fn variable(&mut self, id: u32, class: StorageClass, ty: Type) {
        use vk::DescriptorType as Bound;
        let decoration = |decoration| self.decoration(id, None, decoration);
        let placed_at = |start| {
            let mut placed = Type::default();
            placed.append(&ty, Some(start));
            let skipped_lanes = decoration(Decoration::Component).unwrap_or(0).min(3);
            placed.locations.into_iter().map(move |l| Location { lanes: (l.lanes + skipped_lanes).min(4), ..l })
        };
        match class {
            StorageClass::PushConstant => self.interface.has_push_constants = true,
            StorageClass::Input | StorageClass::Output => {
                let start = if ty.is_placed { Some(0) } else { decoration(Decoration::Location) };
                self.placed.insert(id, (class, start.into_iter().flat_map(placed_at).collect()));
            }
            _ => {
                let Some(((bound, count), binding)) = ty.descriptor.zip(decoration(Decoration::Binding)) else {
                    return;
                };
                let bound = if class == StorageClass::StorageBuffer { Bound::STORAGE_BUFFER } else { bound };
                let set = decoration(Decoration::DescriptorSet).unwrap_or(0);
                let attachments: Vec<_> =
                    decoration(Decoration::InputAttachmentIndex).into_iter().flat_map(placed_at).collect();
                self.interface.input_attachments.extend(attachments);
                let known = self.interface.descriptors.entry((set, binding)).or_insert((bound, count));
                // An image and a sampler may be the two halves of one descriptor.
                let is_half = |ty| [Bound::SAMPLER, Bound::SAMPLED_IMAGE].contains(&ty);
                if known.0 != bound && is_half(known.0) {
                    known.0 = Bound::COMBINED_IMAGE_SAMPLER;
                }
                known.1 = known.1.max(count);
            }
        }
    }

    /// From the operands after an `OpEntryPoint`'s function: a name, then its variables.
    fn entry_point(&self, model: u32, operands: &[u32]) -> Option<EntryPoint> {
        let stage = match ExecutionModel::from_u32(model)? {
            ExecutionModel::Vertex => vk::ShaderStageFlags::VERTEX,
            ExecutionModel::Fragment => vk::ShaderStageFlags::FRAGMENT,
            ExecutionModel::GLCompute => vk::ShaderStageFlags::COMPUTE,
            _ => return None,
        };
        let name = CString::new(string(operands)).ok()?;
        let variables = operands.get(name.count_bytes() / size_of::<u32>() + 1..)?;
        let locations = |wanted| {
            let of_class = variables.iter().filter_map(|id| self.placed.get(id)).filter(|placed| placed.0 == wanted);
            merged(of_class.flat_map(|placed| placed.1.iter().copied()).collect())
        };
        Some(EntryPoint {
            name,
            stage,
            inputs: locations(StorageClass::Input),
            outputs: locations(StorageClass::Output),
        })
    }
}

/// In order, with only the widest of those that share a number.
fn merged(mut locations: Vec<Location>) -> Vec<Location> {
    locations.sort_by_key(|location| (location.number, std::cmp::Reverse(location.lanes)));
    locations.dedup_by_key(|location| location.number);
    locations
}

#[cfg(test)]
mod tests {
    use rspirv::dr::Operand;

    use super::*;
    use crate::measure::feeder::feeding;
    use crate::measure::sketch::{Sketch, location};

    #[test]
    fn a_feeder_writes_what_it_was_made_for() {
        let wanted = [(0, Number::Float, 3), (2, Number::Signed, 1), (5, Number::Unsigned, 4)]
            .map(|(number, kind, lanes)| Location { number, kind, bits: 32, lanes });
        let entry = Interface::read(&feeding(&wanted)).unwrap().entry_points.remove(0);
        assert_eq!((entry.inputs, entry.outputs), (Vec::new(), wanted.to_vec()));
    }

    #[test]
    fn matrices_fill_several_locations_and_arrays_several_descriptors() {
        let mut sketch = Sketch::new(ExecutionModel::Vertex);
        let (double, int) = (sketch.builder.type_float(64, None), sketch.builder.type_int(32, 0));
        let column = sketch.vector(double, 3);
        let matrix = sketch.builder.type_matrix(column, 2);
        sketch.input(matrix, location(4));
        let (sampler, three) = (sketch.builder.type_sampler(), sketch.builder.constant_bit32(int, 3));
        let samplers = sketch.builder.type_array(sampler, three);
        let place =
            [(Decoration::DescriptorSet, Operand::LiteralBit32(1)), (Decoration::Binding, Operand::LiteralBit32(7))];
        sketch.variable(StorageClass::UniformConstant, samplers, &place);

        let interface = Interface::read(&sketch.finish()).unwrap();
        let inputs: Vec<_> =
            interface.entry_points[0].inputs.iter().map(|input| (input.number, input.attribute_format().0)).collect();
        assert_eq!(inputs, [4, 6].map(|number| (number, vk::Format::R64G64B64A64_SFLOAT)));
        assert_eq!(interface.descriptors, [((1, 7), (vk::DescriptorType::SAMPLER, 3))].into());
    }
}
