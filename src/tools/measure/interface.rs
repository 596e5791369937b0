//! What a pipeline must offer an entry point: descriptors, push constants, vertex attributes and attachments.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::CString;

use ash::vk;
use rustc_hash::FxHashSet;
use spirv::{BuiltIn, Decoration, ExecutionMode, ExecutionModel, Op, StorageClass};

use super::Error;
use super::declarations::Declarations;
use super::types::{Location, Types};
use crate::front::spirv::string;

/// The size given to a side of the workgroup that the module leaves at 0. Two such sides still fit any device.
pub(super) const WORKGROUP_SIDE: u32 = 16;

/// A descriptor set, and a binding in it.
pub(super) type Binding = (u32, u32);

/// One entry point's side of a pipeline. Two entry points of a module may give one binding different types.
#[derive(Clone, Debug, Default)]
pub(super) struct EntryPoint {
    pub name: CString,
    pub stage: vk::ShaderStageFlags,
    pub function: u32,
    /// The variables that its `OpEntryPoint` lists.
    pub variables: Vec<u32>,
    /// In order, without built-ins.
    pub inputs: Vec<Location>,
    outputs: Vec<Location>,
    /// By their indices, in order.
    pub input_attachments: Vec<Location>,
    pub descriptors: BTreeMap<Binding, Descriptor>,
    /// Their variable.
    pub push_constants: Option<u32>,
    pub workgroup: [u32; 3],
    /// Specialization constants that size the workgroup and default to 0, with which nothing can be compiled.
    pub unset_sizes: BTreeSet<u32>,
    pub writes_depth: bool,
}

/// What is bound at one binding.
#[derive(Clone, Copy, Debug)]
pub(super) struct Descriptor {
    pub ty: vk::DescriptorType,
    pub count: u32,
    pub stage: vk::ShaderStageFlags,
    /// The variable that says what it holds.
    pub variable: u32,
}

/// A module's vertex, fragment and compute entry points.
pub(super) fn entry_points(declarations: &Declarations) -> Result<Vec<EntryPoint>, Error> {
    let types = Types::read(declarations);
    let globals = declarations.globals.iter().filter(|parts| parts.op == Op::Variable);
    let globals: Vec<u32> = globals.filter_map(|parts| parts.result).collect();
    let functions = declarations.all(Op::EntryPoint).filter_map(|operands| operands.get(1));
    let used_by_any: FxHashSet<u32> = functions.flat_map(|&function| declarations.used_by(function)).collect();

    let mut entries: Vec<_> = declarations.all(Op::EntryPoint).filter_map(EntryPoint::named).collect();
    for entry in &mut entries {
        let (listed, used) = (FxHashSet::from_iter(entry.variables.clone()), declarations.used_by(entry.function));
        for &variable in globals.iter().filter(|&id| used.contains(id) || listed.contains(id)) {
            entry.add(variable, declarations, &types);
        }
        // An application's layout also has what the shader declares and nothing uses.
        let mut unused = EntryPoint { stage: entry.stage, ..EntryPoint::default() };
        for &variable in globals.iter().filter(|&id| !used_by_any.contains(id)) {
            unused.add(variable, declarations, &types);
        }
        entry.make_room_for(&unused);
        entry.read_modes(declarations);
        [&mut entry.inputs, &mut entry.outputs].into_iter().for_each(merge);
    }
    if entries.is_empty() {
        return Err(Error::Module("it has no vertex, fragment or compute entry point".into()));
    }
    Ok(entries)
}

impl EntryPoint {
    /// `vertex`, `fragment` or `compute`.
    pub fn stage_name(&self) -> String {
        format!("{:?}", self.stage).to_lowercase()
    }

    pub fn colour_targets(&self) -> &[Location] {
        if self.stage == vk::ShaderStageFlags::FRAGMENT { &self.outputs } else { &[] }
    }

    /// A vertex shader's inputs, each with its offset in the one vertex buffer, and that buffer's stride.
    pub fn attributes(&self) -> (Vec<(Location, u32)>, u32) {
        let (mut attributes, mut stride) = (Vec::new(), 0);
        for &input in self.inputs.iter().filter(|_| self.stage == vk::ShaderStageFlags::VERTEX) {
            attributes.push((input, stride));
            stride += input.attribute_format().1;
        }
        (attributes, stride)
    }

    /// Adds the descriptors, push constants and input attachments that only `other` has.
    pub fn make_room_for(&mut self, other: &Self) {
        for (&binding, &descriptor) in &other.descriptors {
            self.descriptors.entry(binding).or_insert(descriptor);
        }
        self.push_constants = self.push_constants.or(other.push_constants);
        self.input_attachments.extend(&other.input_attachments);
        merge(&mut self.input_attachments);
    }

    /// From the operands of an `OpEntryPoint`.
    fn named(operands: &[u32]) -> Option<Self> {
        let &[model, function, ref rest @ ..] = operands else { return None };
        let stage = match ExecutionModel::from_u32(model)? {
            ExecutionModel::Vertex => vk::ShaderStageFlags::VERTEX,
            ExecutionModel::Fragment => vk::ShaderStageFlags::FRAGMENT,
            ExecutionModel::GLCompute => vk::ShaderStageFlags::COMPUTE,
            _ => return None,
        };
        let name = CString::new(string(rest)).ok()?;
        let variables = rest.get(name.count_bytes() / size_of::<u32>() + 1..)?.to_vec();
        Some(Self { name, stage, function, variables, ..Self::default() })
    }

    fn add(&mut self, variable: u32, declarations: &Declarations, types: &Types) {
        use vk::DescriptorType as Bound;
        let decoration = |decoration| declarations.decoration(variable, None, decoration);
        let ty = types.of(declarations.pointee(variable).unwrap_or_default());
        let placed_at = |start: Option<u32>| ty.placed(start, decoration(Decoration::Component).unwrap_or(0));
        let start = if ty.is_placed { Some(0) } else { decoration(Decoration::Location) };
        match declarations.definition(variable).1.first().copied().and_then(StorageClass::from_u32) {
            Some(StorageClass::PushConstant) => self.push_constants = Some(variable),
            Some(StorageClass::Input) => self.inputs.extend(placed_at(start)),
            Some(StorageClass::Output) => self.outputs.extend(placed_at(start)),
            class => {
                let Some(((bound, count), binding)) = ty.descriptor.zip(decoration(Decoration::Binding)) else {
                    return;
                };
                let ty = if class == Some(StorageClass::StorageBuffer) { Bound::STORAGE_BUFFER } else { bound };
                self.input_attachments.extend(placed_at(decoration(Decoration::InputAttachmentIndex)));
                let known = self.descriptors.entry((decoration(Decoration::DescriptorSet).unwrap_or(0), binding));
                let known = known.or_insert(Descriptor { ty, count, stage: self.stage, variable });
                // An image and a sampler may be the two halves of one descriptor.
                if known.ty != ty && [Bound::SAMPLER, Bound::SAMPLED_IMAGE].contains(&known.ty) {
                    known.variable = if known.ty == Bound::SAMPLER { variable } else { known.variable };
                    known.ty = Bound::COMBINED_IMAGE_SAMPLER;
                }
                known.count = known.count.max(count);
            }
        }
    }

    fn read_modes(&mut self, declarations: &Declarations) {
        let mut sizes: &[u32] = &[];
        self.workgroup = [1; 3];
        for operands in declarations.all(Op::ExecutionMode).chain(declarations.all(Op::ExecutionModeId)) {
            let &[function, mode, ref rest @ ..] = operands else { continue };
            match (ExecutionMode::from_u32(mode).filter(|_| function == self.function), rest) {
                (Some(ExecutionMode::LocalSize), &[x, y, z]) => self.workgroup = [x, y, z],
                (Some(ExecutionMode::LocalSizeId), _) => sizes = rest,
                (Some(ExecutionMode::DepthReplacing), _) => self.writes_depth = true,
                _ => {}
            }
        }
        // A constant with this decoration overrides the modes.
        let is_size =
            |id| declarations.decoration(id, None, Decoration::BuiltIn) == Some(BuiltIn::WorkgroupSize as u32);
        let mut constants = declarations.globals.iter().filter(|parts| parts.op != Op::Variable);
        let sizes = constants.find(|parts| parts.result.is_some_and(is_size)).map_or(sizes, |parts| parts.args);
        for (side, &id) in self.workgroup.iter_mut().zip(sizes) {
            *side = declarations.constant(id).unwrap_or(*side);
            if *side == 0 {
                *side = WORKGROUP_SIDE;
                self.unset_sizes.extend(declarations.decoration(id, None, Decoration::SpecId));
            }
        }
    }
}

/// Puts them in order, with only the widest of those that share a number.
fn merge(locations: &mut Vec<Location>) {
    locations.sort_by_key(|location| (location.number, std::cmp::Reverse(location.lanes)));
    locations.dedup_by_key(|location| location.number);
}

#[cfg(test)]
mod tests {
    use rspirv::dr::Operand;

    use super::*;
    use crate::tools::measure::feeder::feeding;
    use crate::tools::measure::sketch::{Sketch, location};
    use crate::tools::measure::types::Number;

    fn only_entry_point(words: &[u32]) -> EntryPoint {
        entry_points(&Declarations::read(words)).unwrap().remove(0)
    }

    fn bindings(entry: &EntryPoint) -> Vec<(Binding, vk::DescriptorType, u32)> {
        entry.descriptors.iter().map(|(&binding, descriptor)| (binding, descriptor.ty, descriptor.count)).collect()
    }

    #[test]
    fn a_feeder_writes_what_it_was_made_for() {
        let wanted = [(0, Number::Float, 3), (2, Number::Signed, 1), (5, Number::Unsigned, 4)]
            .map(|(number, kind, lanes)| Location { number, kind, bits: 32, lanes });
        let entry = only_entry_point(&feeding(&wanted));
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

        let entry = only_entry_point(&sketch.finish());
        let inputs: Vec<_> = entry.inputs.iter().map(|input| (input.number, input.attribute_format().0)).collect();
        assert_eq!(inputs, [4, 6].map(|number| (number, vk::Format::R64G64B64A64_SFLOAT)));
        assert_eq!(bindings(&entry), [((1, 7), vk::DescriptorType::SAMPLER, 3)]);
    }

    #[cfg(feature = "wgsl")]
    #[test]
    fn entry_points_that_share_a_binding_get_their_own_layouts() {
        use vk::DescriptorType as Bound;
        let source = "
            @group(0) @binding(0) var t: texture_2d<f32>;
            @group(0) @binding(0) var<storage, read_write> d: array<f32>;
            @group(0) @binding(1) var<storage, read_write> o: array<f32>;
            @group(1) @binding(0) var<uniform> u: f32;
            fn scaled(i: u32) -> f32 { return d[i] * u; }
            @compute @workgroup_size(8, 4) fn a() { o[0] = textureLoad(t, vec2(0), 0).x; }
            @compute @workgroup_size(64) fn b() { o[0] = scaled(1); }";
        let program = crate::Program::parse(source.as_bytes()).unwrap();
        let entries = entry_points(&Declarations::read(program.words().unwrap())).unwrap();
        let output = ((0, 1), Bound::STORAGE_BUFFER, 1);
        assert_eq!(bindings(&entries[0]), [((0, 0), Bound::SAMPLED_IMAGE, 1), output]);
        assert_eq!(
            bindings(&entries[1]),
            [((0, 0), Bound::STORAGE_BUFFER, 1), output, ((1, 0), Bound::UNIFORM_BUFFER, 1)]
        );
        assert_eq!([entries[0].workgroup, entries[1].workgroup], [[8, 4, 1], [64, 1, 1]]);
    }
}
