//! All that an entry point reads and writes, made up from its declarations and bound to its layout.

use ash::vk;
use spirv::{Decoration, Op};

use super::layout::{Cell, Layout};
use super::memory::Resources;
use super::picture::{ImageType, Picture, Texel};
use super::{Case, Subject};
use crate::tools::measure::Error;
use crate::tools::measure::arena::Arena;
use crate::tools::measure::declarations::Declarations;
use crate::tools::measure::interface::{Binding, Descriptor};
use crate::tools::measure::pipeline::Frame;
use crate::tools::measure::types::{Location, Number};

/// An array of descriptors gets this many different ones, in turn.
const DISTINCT_DESCRIPTORS: u32 = 4;
/// The bytes that an array of no fixed length has for each invocation: a matrix.
const BYTES_PER_INVOCATION: usize = 64;

/// What is bound for a draw or a dispatch.
pub(super) struct Scene<'a> {
    arena: &'a Arena<'a>,
    case: &'a Case<'a>,
    pub resources: Resources<'a>,
    pub sets: Vec<vk::DescriptorSet>,
    pub push_constants: Layout,
    pub vertex_buffer: Option<vk::Buffer>,
    /// Null for a compute shader.
    pub framebuffer: vk::Framebuffer,
    /// By their indices.
    input_attachments: Vec<(u32, vk::ImageView)>,
}

/// One descriptor's content. Vulkan reads only the part that its type calls for.
#[derive(Clone, Copy, Default)]
struct Content {
    buffer: vk::DescriptorBufferInfo,
    image: vk::DescriptorImageInfo,
    texels: vk::BufferView,
}

impl<'a> Scene<'a> {
    pub fn new(arena: &'a Arena<'a>, case: &'a Case<'a>, frame: &Frame) -> Result<Self, Error> {
        let (sets, push_constants, vertex_buffer, framebuffer, input_attachments) = Default::default();
        let resources = Resources::new(arena);
        let mut scene =
            Self { arena, case, resources, sets, push_constants, vertex_buffer, framebuffer, input_attachments };
        if case.entry.stage != vk::ShaderStageFlags::COMPUTE {
            scene.make_framebuffer(frame.render_pass)?;
            scene.make_vertex_buffer()?;
        }
        scene.make_push_constants()?;
        scene.make_sets(&frame.set_layouts)?;
        Ok(scene)
    }

    fn make_framebuffer(&mut self, render_pass: vk::RenderPass) -> Result<(), Error> {
        use vk::ImageUsageFlags as Usage;
        let (entry, side, mut views) = (&self.case.entry, self.case.side, Vec::new());
        let mut attach = |texel, usage, output| {
            let view = self.resources.image(Picture::attachment(texel, side, usage), output)?;
            views.push(view);
            Ok::<_, Error>(view)
        };
        for &Location { number, kind, .. } in entry.colour_targets() {
            attach(Texel::widest(kind), Usage::COLOR_ATTACHMENT, Some(format!("colour output {number}")))?;
        }
        for &Location { number, kind, .. } in &entry.input_attachments {
            self.input_attachments.push((number, attach(Texel::widest(kind), Usage::INPUT_ATTACHMENT, None)?));
        }
        attach(Texel::DEPTH, Usage::DEPTH_STENCIL_ATTACHMENT, entry.writes_depth.then(|| "the depth".into()))?;
        let info = vk::FramebufferCreateInfo::default().render_pass(render_pass).attachments(&views);
        // SAFETY: the views have the formats of the render pass's attachments, in its order.
        let made = unsafe { self.arena.handle().create_framebuffer(&info.width(side).height(side).layers(1), None) };
        self.framebuffer = self.arena.keep(made, ash::Device::destroy_framebuffer)?;
        Ok(())
    }

    fn make_vertex_buffer(&mut self) -> Result<(), Error> {
        let (attributes, stride) = self.case.entry.attributes();
        let mut vertex = Layout::default();
        for (input, offset) in attributes {
            let cell = Cell::new(input.kind, input.bits.max(32) as usize / 8);
            vertex.insert(offset as usize, Layout::packed(cell, input.attribute_format().1 as usize / cell.bytes));
        }
        if stride > 0 {
            let layout = vertex.repeated(stride as usize, self.case.invocations() as usize)?;
            self.vertex_buffer = Some(self.resources.buffer(layout, vk::BufferUsageFlags::VERTEX_BUFFER, None)?);
        }
        Ok(())
    }

    fn make_push_constants(&mut self) -> Result<(), Error> {
        let declared = |subject: &'a Subject| Some((subject.declarations, subject.entry.push_constants?));
        let Some((declarations, variable)) = self.case.subjects.iter().find_map(declared) else { return Ok(()) };
        self.push_constants = Layout::of_block(declarations, element_type(declarations, variable), 0)?;
        let (size, limit) = (self.push_constants.size(), self.arena.device.limits.max_push_constants_size);
        if size > limit as usize {
            return Err(Error::Module(format!("it has {size} bytes of push constants, and the device takes {limit}")));
        }
        Ok(())
    }

    fn make_sets(&mut self, layouts: &[vk::DescriptorSetLayout]) -> Result<(), Error> {
        let (device, descriptors) = (self.arena.handle(), &self.case.entry.descriptors);
        if descriptors.is_empty() {
            return Ok(());
        }
        let size =
            |descriptor: &Descriptor| vk::DescriptorPoolSize { ty: descriptor.ty, descriptor_count: descriptor.count };
        let sizes: Vec<_> = descriptors.values().map(size).collect();
        let info = vk::DescriptorPoolCreateInfo::default().max_sets(layouts.len() as u32).pool_sizes(&sizes);
        // SAFETY: the pool has room for the layouts, which are alive.
        self.sets = unsafe {
            let pool =
                self.arena.keep(device.create_descriptor_pool(&info, None), ash::Device::destroy_descriptor_pool)?;
            device.allocate_descriptor_sets(
                &vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool).set_layouts(layouts),
            )?
        };
        for (&binding, descriptor) in descriptors {
            let is_attachment = descriptor.ty == vk::DescriptorType::INPUT_ATTACHMENT;
            let distinct = if is_attachment { descriptor.count } else { descriptor.count.min(DISTINCT_DESCRIPTORS) };
            let contents = (0..distinct).map(|element| self.content(binding, descriptor, element));
            let contents = contents.collect::<Result<Vec<_>, _>>()?;
            for (element, content) in (0..descriptor.count).zip(contents.iter().cycle()) {
                let (buffers, images, texels) = ([content.buffer], [content.image], [content.texels]);
                let write =
                    vk::WriteDescriptorSet::default().dst_set(self.sets[binding.0 as usize]).dst_binding(binding.1);
                let write = write.dst_array_element(element).descriptor_type(descriptor.ty);
                let write = write.buffer_info(&buffers).image_info(&images).texel_buffer_view(&texels);
                // SAFETY: the set's layout has this descriptor, and the content is of its type.
                unsafe { device.update_descriptor_sets(&[write], &[]) };
            }
        }
        Ok(())
    }

    fn content(&mut self, binding: Binding, descriptor: &Descriptor, element: u32) -> Result<Content, Error> {
        use {vk::BufferUsageFlags as Usage, vk::DescriptorType as Bound};
        let whole = |buffer| Content {
            buffer: vk::DescriptorBufferInfo { buffer, offset: 0, range: vk::WHOLE_SIZE },
            ..Content::default()
        };
        let Some(subject) = self.case.subjects.iter().find(|subject| subject.entry.descriptors.contains_key(&binding))
        else {
            let (layout, output) = self.case.harness_buffer();
            return self.resources.buffer(layout, Usage::STORAGE_BUFFER, output).map(whole);
        };
        let (declarations, variable) = (subject.declarations, descriptor.variable);
        let (ty, invocations) = (element_type(declarations, variable), self.case.side.pow(2) as usize);
        let output = Some(format!("set {}, binding {}", binding.0, binding.1));
        let block = || Layout::of_block(declarations, ty, invocations * BYTES_PER_INVOCATION);
        let unknown =
            || Error::Module(format!("set {}, binding {} holds what cannot be made up", binding.0, binding.1));
        let (image, compares) =
            (ImageType::of(declarations, ty).ok_or_else(unknown), declarations.compares_depth(variable));
        let mut content = Content::default();
        content.image.image_layout = vk::ImageLayout::GENERAL;
        match descriptor.ty {
            Bound::UNIFORM_BUFFER => content = whole(self.resources.buffer(block()?, Usage::UNIFORM_BUFFER, None)?),
            Bound::STORAGE_BUFFER => content = whole(self.resources.buffer(block()?, Usage::STORAGE_BUFFER, output)?),
            Bound::UNIFORM_TEXEL_BUFFER => {
                content.texels =
                    self.resources.texel_buffer(image?.texel(), invocations, Usage::UNIFORM_TEXEL_BUFFER, None)?;
            }
            Bound::STORAGE_TEXEL_BUFFER => {
                content.texels =
                    self.resources.texel_buffer(image?.texel(), invocations, Usage::STORAGE_TEXEL_BUFFER, output)?;
            }
            // Integers cannot be filtered, and a sampler that stands alone may meet any image.
            Bound::SAMPLER => content.image.sampler = self.sampler(!samples_integers(subject), compares)?,
            Bound::INPUT_ATTACHMENT if !image.clone()?.is_multisampled => {
                let first = declarations.decoration(variable, None, Decoration::InputAttachmentIndex);
                let attached =
                    self.input_attachments.iter().find(|(index, _)| Some(*index) == first.map(|first| first + element));
                content.image.image_view = attached.ok_or_else(unknown)?.1;
            }
            Bound::SAMPLED_IMAGE | Bound::COMBINED_IMAGE_SAMPLER | Bound::STORAGE_IMAGE => {
                let (image, output) = (image?, output.filter(|_| descriptor.ty == Bound::STORAGE_IMAGE));
                content.image.image_view = self.resources.image(image.picture(compares, self.case.side)?, output)?;
                content.image.sampler = self.sampler(image.kind == Number::Float, compares)?;
            }
            _ => return Err(unknown()),
        }
        Ok(content)
    }

    fn sampler(&self, filters: bool, compares: bool) -> Result<vk::Sampler, Error> {
        let (filter, between_levels) = match filters {
            true => (vk::Filter::LINEAR, vk::SamplerMipmapMode::LINEAR),
            false => (vk::Filter::NEAREST, vk::SamplerMipmapMode::NEAREST),
        };
        let info = vk::SamplerCreateInfo::default().mag_filter(filter).min_filter(filter).mipmap_mode(between_levels);
        let info = info.max_lod(vk::LOD_CLAMP_NONE).compare_enable(compares).compare_op(vk::CompareOp::LESS);
        // SAFETY: `info` points at nothing.
        self.arena.keep(unsafe { self.arena.handle().create_sampler(&info, None) }, ash::Device::destroy_sampler)
    }
}

/// What a variable holds, or each element if it is an array of descriptors.
fn element_type(declarations: &Declarations, variable: u32) -> u32 {
    let ty = declarations.pointee(variable).unwrap_or_default();
    match declarations.definition(ty) {
        (Op::TypeArray | Op::TypeRuntimeArray, &[element, ..]) => element,
        _ => ty,
    }
}

fn samples_integers(Subject { declarations, entry, .. }: &Subject) -> bool {
    let images = entry.descriptors.values().filter(|descriptor| descriptor.ty == vk::DescriptorType::SAMPLED_IMAGE);
    let mut images = images.filter_map(|image| ImageType::of(declarations, element_type(declarations, image.variable)));
    images.any(|image| image.kind != Number::Float)
}
