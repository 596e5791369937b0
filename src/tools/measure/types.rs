//! What a type takes up in a pipeline: locations, or descriptors.

use ash::vk;
use rustc_hash::FxHashMap;
use spirv::{Decoration, Dim, Op};

use super::declarations::Declarations;

/// More locations than any device has for one stage's inputs or outputs.
const MAX_LOCATIONS: u32 = 256;

/// The length given to an array whose length is left to the application.
pub(super) const OPEN_ARRAY_LENGTH: u32 = 16;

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

/// All that matters here about a type.
#[derive(Clone, Default)]
pub(super) struct Type {
    /// What it would fill as an input or output at location 0; for an image, its texel.
    locations: Vec<Location>,
    /// Its members say where they go.
    pub is_placed: bool,
    /// What it is bound as, unless its storage class says otherwise.
    pub descriptor: Option<(vk::DescriptorType, u32)>,
}

impl Type {
    /// The locations that it fills from `start`, if there is one, after `skipped_lanes` in each.
    pub fn placed(&self, start: Option<u32>, skipped_lanes: u32) -> Vec<Location> {
        let mut placed = Type::default();
        start.into_iter().for_each(|start| placed.append(self, Some(start)));
        let widened =
            |location: Location| Location { lanes: (location.lanes + skipped_lanes.min(3)).min(4), ..location };
        placed.locations.into_iter().map(widened).collect()
    }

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

/// A module's types, by id.
#[derive(Default)]
pub(super) struct Types(FxHashMap<u32, Type>);

impl Types {
    pub fn read(declarations: &Declarations) -> Self {
        let mut types = Self::default();
        for parts in &declarations.globals {
            let read = |id| Some((id, types.read_one(declarations, parts.op, id, parts.args)?));
            let ty = parts.result.and_then(read);
            types.0.extend(ty);
        }
        types
    }

    pub fn of(&self, id: u32) -> Type {
        self.0.get(&id).cloned().unwrap_or_default()
    }

    fn read_one(&self, declarations: &Declarations, op: Op, id: u32, operands: &[u32]) -> Option<Type> {
        use vk::DescriptorType as Bound;
        let scalar =
            |kind, bits| Type { locations: vec![Location { number: 0, kind, bits, lanes: 1 }], ..Type::default() };
        Some(match (op, operands) {
            (Op::TypeFloat, &[bits, ..]) => scalar(Number::Float, bits),
            (Op::TypeInt, &[bits, signed]) => scalar(if signed == 0 { Number::Unsigned } else { Number::Signed }, bits),
            (Op::TypeVector, &[lane, lanes]) => {
                let mut vector = self.of(lane);
                vector.locations.first_mut()?.lanes = lanes.clamp(1, 4);
                vector
            }
            (Op::TypeMatrix, &[column, columns]) => self.of(column).repeated(columns),
            (Op::TypeArray, &[element, length]) => {
                self.of(element).repeated(declarations.constant(length).unwrap_or(OPEN_ARRAY_LENGTH))
            }
            (Op::TypeRuntimeArray, &[element]) => self.of(element).repeated(OPEN_ARRAY_LENGTH),
            (Op::TypeStruct, members) => {
                let is_storage = declarations.decoration(id, None, Decoration::BufferBlock).is_some();
                let mut block = Type::bound_as(if is_storage { Bound::STORAGE_BUFFER } else { Bound::UNIFORM_BUFFER });
                for (member, &ty) in (0..).zip(members) {
                    let at = declarations.decoration(id, Some(member), Decoration::Location);
                    block.is_placed |= at.is_some();
                    block.append(&self.of(ty), at);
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
                Type { locations: self.of(texel).locations, ..Type::bound_as(bound) }
            }
            (Op::TypeSampledImage, &[image]) => match self.of(image).descriptor?.0 {
                Bound::SAMPLED_IMAGE => Type::bound_as(Bound::COMBINED_IMAGE_SAMPLER),
                buffer => Type::bound_as(buffer),
            },
            (Op::TypeSampler, _) => Type::bound_as(Bound::SAMPLER),
            (Op::TypeAccelerationStructureKHR, _) => Type::bound_as(Bound::ACCELERATION_STRUCTURE_KHR),
            _ => return None,
        })
    }
}
