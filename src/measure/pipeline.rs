//! A pipeline around one entry point, with the plainest state that its interface allows.

use std::ffi::CStr;

use ash::vk;

use super::interface::{EntryPoint, Interface, Location};
use super::{Device, Error, feeder};

/// The size given to a side of the workgroup that the module leaves at 0. Two such sides still fit any device.
const WORKGROUP_SIDE: u32 = 16;

/// The most descriptor sets that any device binds. Below this the driver is left to decide.
const MAX_SETS: u32 = 32;

/// The Vulkan objects behind one pipeline, destroyed together.
pub(super) struct Objects<'d> {
    device: &'d Device,
    modules: Vec<vk::ShaderModule>,
    set_layouts: Vec<vk::DescriptorSetLayout>,
    layout: vk::PipelineLayout,
    render_pass: vk::RenderPass,
    pipeline: vk::Pipeline,
}

impl<'d> Objects<'d> {
    pub fn new(device: &'d Device) -> Self {
        let (layout, render_pass, pipeline) = Default::default();
        Self { device, modules: Vec::new(), set_layouts: Vec::new(), layout, render_pass, pipeline }
    }

    /// Compiles the entry point, keeping statistics. The pipeline lives as long as `self`.
    pub fn pipeline(
        &mut self,
        words: &[u32],
        interface: &Interface,
        entry: &EntryPoint,
    ) -> Result<vk::Pipeline, Error> {
        self.make_layout(interface, entry.stage)?;
        let stage = self.stage(words, entry.stage, &entry.name)?;
        let made = if entry.stage == vk::ShaderStageFlags::COMPUTE {
            let size = WORKGROUP_SIDE.to_ne_bytes();
            let constant = |&constant_id| vk::SpecializationMapEntry { constant_id, offset: 0, size: size.len() };
            let constants: Vec<_> = interface.unset_sizes.iter().map(constant).collect();
            let specialization = vk::SpecializationInfo::default().map_entries(&constants).data(&size);
            let stage = stage.specialization_info(&specialization);
            let flags = vk::PipelineCreateFlags::CAPTURE_STATISTICS_KHR;
            let info = vk::ComputePipelineCreateInfo::default().flags(flags).stage(stage).layout(self.layout);
            // SAFETY: the layout has all that the module declares. A driver's fault on a bad module ends a worker only.
            unsafe { self.device.handle.create_compute_pipelines(vk::PipelineCache::null(), &[info], None) }
                .map_err(|(_, error)| error)?
        } else {
            self.make_render_pass(interface, entry)?;
            self.graphics_pipeline(stage, entry)?
        };
        self.pipeline = made[0];
        Ok(self.pipeline)
    }

    fn stage<'a>(
        &mut self,
        words: &[u32],
        stage: vk::ShaderStageFlags,
        name: &'a CStr,
    ) -> Result<vk::PipelineShaderStageCreateInfo<'a>, Error> {
        let info = vk::ShaderModuleCreateInfo::default().code(words);
        // SAFETY: `info` points only at `words`.
        let module = unsafe { self.device.handle.create_shader_module(&info, None) }?;
        self.modules.push(module);
        Ok(vk::PipelineShaderStageCreateInfo::default().stage(stage).module(module).name(name))
    }

    fn make_layout(&mut self, interface: &Interface, stage: vk::ShaderStageFlags) -> Result<(), Error> {
        // SAFETY: the physical device is this instance's.
        let limits = unsafe { self.device.vulkan.instance.get_physical_device_properties(self.device.physical) }.limits;
        let last_set = interface.descriptors.keys().map(|&(set, _)| set).max();
        if let Some(set) = last_set.filter(|&set| set >= MAX_SETS) {
            return Err(Error::Module(format!("it uses descriptor set {set}, which no device has")));
        }
        for set in 0..last_set.map_or(0, |last| last + 1) {
            let binding = |(&(_, binding), &(ty, count))| {
                let binding = vk::DescriptorSetLayoutBinding::default().binding(binding).stage_flags(stage);
                binding.descriptor_type(ty).descriptor_count(count)
            };
            let bindings: Vec<_> = interface.descriptors.range((set, 0)..=(set, u32::MAX)).map(binding).collect();
            let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
            // SAFETY: `info` points only at `bindings`.
            self.set_layouts.push(unsafe { self.device.handle.create_descriptor_set_layout(&info, None) }?);
        }
        let range = vk::PushConstantRange { stage_flags: stage, offset: 0, size: limits.max_push_constants_size };
        let ranges = Vec::from_iter(interface.has_push_constants.then_some(range));
        let info = vk::PipelineLayoutCreateInfo::default().set_layouts(&self.set_layouts).push_constant_ranges(&ranges);
        // SAFETY: the set layouts are alive.
        self.layout = unsafe { self.device.handle.create_pipeline_layout(&info, None) }?;
        Ok(())
    }

    /// One subpass: a colour target for each output, a depth buffer, and each input attachment.
    fn make_render_pass(&mut self, interface: &Interface, entry: &EntryPoint) -> Result<(), Error> {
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
        let (colours, inputs) = (references(entry.colour_targets()), references(&interface.input_attachments));
        let depth = attach(vk::Format::D32_SFLOAT);
        let subpass = vk::SubpassDescription::default().color_attachments(&colours).input_attachments(&inputs);
        let subpasses = [subpass.depth_stencil_attachment(&depth)];
        let info = vk::RenderPassCreateInfo::default().attachments(&attachments).subpasses(&subpasses);
        // SAFETY: each reference is unused or an index into `attachments`.
        self.render_pass = unsafe { self.device.handle.create_render_pass(&info, None) }?;
        Ok(())
    }

    /// Half of a pipeline, as a library, so that the driver neither drops outputs nor folds inputs. A device without
    /// libraries gets a vertex shader with no rasterizer, or a fragment shader behind a [`feeder`].
    fn graphics_pipeline(
        &mut self,
        stage: vk::PipelineShaderStageCreateInfo,
        entry: &EntryPoint,
    ) -> Result<Vec<vk::Pipeline>, Error> {
        use vk::GraphicsPipelineLibraryFlagsEXT as Part;
        let (is_vertex, as_library) = (entry.stage == vk::ShaderStageFlags::VERTEX, self.device.has_libraries);
        let mut stages = vec![stage];
        if !is_vertex && !as_library {
            stages.push(self.stage(&feeder::feeding(&entry.inputs), vk::ShaderStageFlags::VERTEX, c"main")?);
        }

        let (mut attributes, mut offset) = (Vec::new(), 0);
        for input in entry.inputs.iter().filter(|_| is_vertex) {
            let (location, (format, bytes)) = (input.number, input.attribute_format());
            attributes.push(vk::VertexInputAttributeDescription { location, binding: 0, format, offset });
            offset += bytes;
        }
        let buffers = [vk::VertexInputBindingDescription::default().stride(offset)];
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
        let depth = vk::PipelineDepthStencilStateCreateInfo::default();
        let target = vk::PipelineColorBlendAttachmentState::default().color_write_mask(vk::ColorComponentFlags::RGBA);
        let targets = vec![target; entry.colour_targets().last().map_or(0, |last| last.number as usize + 1)];
        let blend = vk::PipelineColorBlendStateCreateInfo::default().attachments(&targets);

        let mut info = vk::GraphicsPipelineCreateInfo::default()
            .flags(vk::PipelineCreateFlags::CAPTURE_STATISTICS_KHR)
            .stages(&stages)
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
        unsafe { self.device.handle.create_graphics_pipelines(vk::PipelineCache::null(), &[info], None) }
            .map_err(|(_, error)| error.into())
    }
}

impl Drop for Objects<'_> {
    fn drop(&mut self) {
        let device = &self.device.handle;
        // SAFETY: each handle is this device's or null, and nothing was ever submitted.
        unsafe {
            device.destroy_pipeline(self.pipeline, None);
            device.destroy_render_pass(self.render_pass, None);
            device.destroy_pipeline_layout(self.layout, None);
            self.set_layouts.iter().for_each(|&layout| device.destroy_descriptor_set_layout(layout, None));
            self.modules.iter().for_each(|&module| device.destroy_shader_module(module, None));
        }
    }
}
