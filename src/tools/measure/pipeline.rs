//! A pipeline around one entry point, with the plainest state that its interface allows.

use std::ffi::CStr;

use ash::prelude::VkResult;
use ash::vk;

use super::arena::Arena;
use super::interface::{Binding, Descriptor, EntryPoint, WORKGROUP_SIDE};
use super::types::Location;
use super::{Error, Purpose};

/// The most descriptor sets that any device binds. Below this a driver that only compiles is left to decide.
const MAX_SETS: u32 = 32;

/// The format of the depth buffer when shaders run. Every device has it, and any bits are a valid depth.
pub(super) const RUNNING_DEPTH: vk::Format = vk::Format::D16_UNORM;

/// The layout and the render pass of an entry point, in which any module that has it can be compiled.
pub(super) struct Frame<'a> {
    arena: &'a Arena<'a>,
    pub entry: &'a EntryPoint,
    purpose: Purpose,
    pub set_layouts: Vec<vk::DescriptorSetLayout>,
    pub layout: vk::PipelineLayout,
    /// Null for a compute shader.
    pub render_pass: vk::RenderPass,
}

impl<'a> Frame<'a> {
    pub fn new(arena: &'a Arena<'a>, entry: &'a EntryPoint, purpose: Purpose) -> Result<Self, Error> {
        let (set_layouts, layout, render_pass) = Default::default();
        let mut frame = Self { arena, entry, purpose, set_layouts, layout, render_pass };
        frame.make_layout()?;
        if entry.stage != vk::ShaderStageFlags::COMPUTE {
            frame.make_render_pass()?;
        }
        Ok(frame)
    }

    /// Compiles the entry point. `feeder` is the vertex shader to put before a fragment shader.
    pub fn compile(&self, words: &[u32], feeder: Option<&[u32]>) -> Result<vk::Pipeline, Error> {
        let stage = self.stage(words, self.entry.stage, &self.entry.name)?;
        let made = if self.entry.stage == vk::ShaderStageFlags::COMPUTE {
            self.compute_pipeline(stage)
        } else {
            let feeder = feeder.map(|words| self.stage(words, vk::ShaderStageFlags::VERTEX, c"main")).transpose()?;
            self.graphics_pipeline(&Vec::from_iter([stage].into_iter().chain(feeder)))
        };
        self.arena.keep(made.map(|pipelines| pipelines[0]), ash::Device::destroy_pipeline)
    }

    fn flags(&self) -> vk::PipelineCreateFlags {
        match self.purpose {
            Purpose::Statistics => vk::PipelineCreateFlags::CAPTURE_STATISTICS_KHR,
            Purpose::Running => vk::PipelineCreateFlags::empty(),
        }
    }

    fn stage<'n>(
        &self,
        words: &[u32],
        stage: vk::ShaderStageFlags,
        name: &'n CStr,
    ) -> Result<vk::PipelineShaderStageCreateInfo<'n>, Error> {
        let info = vk::ShaderModuleCreateInfo::default().code(words);
        // SAFETY: `info` points only at `words`.
        let made = unsafe { self.arena.handle().create_shader_module(&info, None) };
        let module = self.arena.keep(made, ash::Device::destroy_shader_module)?;
        Ok(vk::PipelineShaderStageCreateInfo::default().stage(stage).module(module).name(name))
    }

    fn make_layout(&mut self) -> Result<(), Error> {
        let (entry, limits) = (self.entry, &self.arena.device.limits);
        let sets = if self.purpose == Purpose::Running { limits.max_bound_descriptor_sets } else { MAX_SETS };
        let last_set = entry.descriptors.keys().map(|&(set, _)| set).max();
        if let Some(set) = last_set.filter(|&set| set >= sets) {
            return Err(Error::Module(format!("it uses descriptor set {set}, which the device does not have")));
        }
        for set in 0..last_set.map_or(0, |last| last + 1) {
            let binding = |(&(_, binding), descriptor): (&Binding, &Descriptor)| {
                let binding = vk::DescriptorSetLayoutBinding::default().binding(binding).stage_flags(descriptor.stage);
                binding.descriptor_type(descriptor.ty).descriptor_count(descriptor.count)
            };
            let bindings: Vec<_> = entry.descriptors.range((set, 0)..=(set, u32::MAX)).map(binding).collect();
            let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
            // SAFETY: `info` points only at `bindings`.
            let made = unsafe { self.arena.handle().create_descriptor_set_layout(&info, None) };
            self.set_layouts.push(self.arena.keep(made, ash::Device::destroy_descriptor_set_layout)?);
        }
        let range = vk::PushConstantRange { stage_flags: entry.stage, offset: 0, size: limits.max_push_constants_size };
        let ranges = Vec::from_iter(entry.push_constants.map(|_| range));
        let info = vk::PipelineLayoutCreateInfo::default().set_layouts(&self.set_layouts).push_constant_ranges(&ranges);
        // SAFETY: the set layouts are alive.
        let made = unsafe { self.arena.handle().create_pipeline_layout(&info, None) };
        self.layout = self.arena.keep(made, ash::Device::destroy_pipeline_layout)?;
        Ok(())
    }

    /// One subpass. Its attachments are a colour target for each output, each input attachment, and a depth buffer.
    fn make_render_pass(&mut self) -> Result<(), Error> {
        let entry = self.entry;
        let mut attachments = Vec::new();
        let mut attach = |format| {
            let layout = vk::ImageLayout::GENERAL;
            let attachment = vk::AttachmentDescription::default().format(format).samples(vk::SampleCountFlags::TYPE_1);
            attachments.push(attachment.initial_layout(layout).final_layout(layout));
            vk::AttachmentReference { attachment: attachments.len() as u32 - 1, layout }
        };
        let mut references = |locations: &[Location]| {
            let mut references = Vec::new();
            for location in locations {
                let unused = vk::AttachmentReference::default().attachment(vk::ATTACHMENT_UNUSED);
                references.resize(location.number as usize, unused);
                references.push(attach(location.attachment_format()));
            }
            references
        };
        let (colours, inputs) = (references(entry.colour_targets()), references(&entry.input_attachments));
        let depth = attach(if self.purpose == Purpose::Running { RUNNING_DEPTH } else { vk::Format::D32_SFLOAT });
        let subpass = vk::SubpassDescription::default().color_attachments(&colours).input_attachments(&inputs);
        let subpasses = [subpass.depth_stencil_attachment(&depth)];
        let info = vk::RenderPassCreateInfo::default().attachments(&attachments).subpasses(&subpasses);
        // SAFETY: each reference is unused or an index into `attachments`.
        let made = unsafe { self.arena.handle().create_render_pass(&info, None) };
        self.render_pass = self.arena.keep(made, ash::Device::destroy_render_pass)?;
        Ok(())
    }

    fn compute_pipeline(&self, stage: vk::PipelineShaderStageCreateInfo) -> VkResult<Vec<vk::Pipeline>> {
        let size = WORKGROUP_SIDE.to_ne_bytes();
        let constant = |&constant_id| vk::SpecializationMapEntry { constant_id, offset: 0, size: size.len() };
        let constants: Vec<_> = self.entry.unset_sizes.iter().map(constant).collect();
        let specialization = vk::SpecializationInfo::default().map_entries(&constants).data(&size);
        let stage = stage.specialization_info(&specialization);
        let info = vk::ComputePipelineCreateInfo::default().flags(self.flags()).stage(stage).layout(self.layout);
        // SAFETY: the layout has all that the entry point uses. A driver's fault on a bad module ends a worker only.
        unsafe { self.arena.handle().create_compute_pipelines(vk::PipelineCache::null(), &[info], None) }
            .map_err(|(_, error)| error)
    }

    /// For statistics this is half of a pipeline, as a library, so that the driver neither drops outputs nor folds
    /// inputs. Otherwise, and on a device without libraries, a vertex shader gets no rasterizer.
    fn graphics_pipeline(&self, stages: &[vk::PipelineShaderStageCreateInfo]) -> VkResult<Vec<vk::Pipeline>> {
        use vk::GraphicsPipelineLibraryFlagsEXT as Part;
        let (entry, is_vertex) = (self.entry, self.entry.stage == vk::ShaderStageFlags::VERTEX);
        let as_library = self.purpose == Purpose::Statistics && self.arena.device.has_libraries;
        let (attributes, stride) = entry.attributes();
        let describe = |(input, offset): (Location, u32)| vk::VertexInputAttributeDescription {
            location: input.number,
            binding: 0,
            format: input.attribute_format().0,
            offset,
        };
        let attributes: Vec<_> = attributes.into_iter().map(describe).collect();
        let buffers = Vec::from_iter((stride > 0).then(|| vk::VertexInputBindingDescription::default().stride(stride)));
        let vertices = vk::PipelineVertexInputStateCreateInfo::default()
            .vertex_binding_descriptions(&buffers)
            .vertex_attribute_descriptions(&attributes);
        let assembly =
            vk::PipelineInputAssemblyStateCreateInfo::default().topology(vk::PrimitiveTopology::TRIANGLE_LIST);
        let viewport = vk::PipelineViewportStateCreateInfo::default().viewport_count(1).scissor_count(1);
        let dynamic = vk::PipelineDynamicStateCreateInfo::default()
            .dynamic_states(&[vk::DynamicState::VIEWPORT, vk::DynamicState::SCISSOR]);
        let rasterizer = vk::PipelineRasterizationStateCreateInfo::default()
            .rasterizer_discard_enable(is_vertex && !as_library)
            .line_width(1.0);
        let samples =
            vk::PipelineMultisampleStateCreateInfo::default().rasterization_samples(vk::SampleCountFlags::TYPE_1);
        let keeps_depth = self.purpose == Purpose::Running && entry.writes_depth;
        let depth = vk::PipelineDepthStencilStateCreateInfo::default()
            .depth_test_enable(keeps_depth)
            .depth_write_enable(keeps_depth)
            .depth_compare_op(if keeps_depth { vk::CompareOp::ALWAYS } else { vk::CompareOp::NEVER });
        let target = vk::PipelineColorBlendAttachmentState::default().color_write_mask(vk::ColorComponentFlags::RGBA);
        let targets = vec![target; entry.colour_targets().last().map_or(0, |last| last.number as usize + 1)];
        let blend = vk::PipelineColorBlendStateCreateInfo::default().attachments(&targets);

        let mut info = vk::GraphicsPipelineCreateInfo::default()
            .flags(self.flags())
            .stages(stages)
            .vertex_input_state(&vertices)
            .input_assembly_state(&assembly)
            .viewport_state(&viewport)
            .dynamic_state(&dynamic)
            .rasterization_state(&rasterizer)
            .multisample_state(&samples)
            .depth_stencil_state(&depth)
            .color_blend_state(&blend)
            .layout(self.layout)
            .render_pass(self.render_pass);
        let mut library = vk::GraphicsPipelineLibraryCreateInfoEXT::default().flags(match is_vertex {
            true => Part::VERTEX_INPUT_INTERFACE | Part::PRE_RASTERIZATION_SHADERS,
            false => Part::FRAGMENT_SHADER | Part::FRAGMENT_OUTPUT_INTERFACE,
        });
        if as_library {
            info = info.flags(info.flags | vk::PipelineCreateFlags::LIBRARY_KHR).push_next(&mut library);
        }
        // SAFETY: all that `info` points at is alive. A driver's fault on a bad module ends a worker only.
        unsafe { self.arena.handle().create_graphics_pipelines(vk::PipelineCache::null(), &[info], None) }
            .map_err(|(_, error)| error)
    }
}
