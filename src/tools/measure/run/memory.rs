//! Buffers and images on the device, each with a copy that the host can fill and read.

use ash::vk;

use super::layout::Layout;
use super::picture::{Picture, Texel};
use crate::tools::measure::Error;
use crate::tools::measure::arena::Arena;

/// A shader may load a whole vector where only its first lanes are inside the block.
const BUFFER_ALIGNMENT: usize = 16;

/// Something that a shader reads or writes.
pub(super) struct Resource<'a> {
    /// For messages, if the shader's results end up in it.
    pub output: Option<String>,
    pub layout: Layout,
    /// The host's copy. The device touches it only during a submission, which is always waited for.
    pub memory: &'a mut [u8],
    staging: vk::Buffer,
    target: Target,
}

enum Target {
    Buffer(vk::Buffer),
    Image(vk::Image, Picture, Vec<vk::BufferImageCopy>),
}

/// The resources of one entry point.
pub(super) struct Resources<'a> {
    arena: &'a Arena<'a>,
    pub all: Vec<Resource<'a>>,
}

impl<'a> Resources<'a> {
    pub fn new(arena: &'a Arena<'a>) -> Self {
        Self { arena, all: Vec::new() }
    }

    pub fn buffer(
        &mut self,
        layout: Layout,
        usage: vk::BufferUsageFlags,
        output: Option<String>,
    ) -> Result<vk::Buffer, Error> {
        let (buffer, _) = self.bare_buffer(
            &layout,
            usage,
            &[vk::MemoryPropertyFlags::DEVICE_LOCAL, vk::MemoryPropertyFlags::empty()],
        )?;
        self.add(layout, Target::Buffer(buffer), output)?;
        Ok(buffer)
    }

    pub fn texel_buffer(
        &mut self,
        texel: Texel,
        texels: usize,
        usage: vk::BufferUsageFlags,
        output: Option<String>,
    ) -> Result<vk::BufferView, Error> {
        let texels = texels.min(self.arena.device.limits.max_texel_buffer_elements as usize);
        let buffer = self.buffer(Layout::packed(texel.cell, texels * texel.lanes), usage, output)?;
        let info = vk::BufferViewCreateInfo::default().buffer(buffer).format(texel.format).range(vk::WHOLE_SIZE);
        // SAFETY: the buffer is alive, and was made for such a view.
        self.arena
            .keep(unsafe { self.arena.handle().create_buffer_view(&info, None) }, ash::Device::destroy_buffer_view)
    }

    pub fn image(&mut self, picture: Picture, output: Option<String>) -> Result<vk::ImageView, Error> {
        use vk::ImageViewType as View;
        let (device, format) = (self.arena.device, picture.texel.format);
        let (ty, flags) = match picture.view {
            View::TYPE_1D | View::TYPE_1D_ARRAY => (vk::ImageType::TYPE_1D, vk::ImageCreateFlags::empty()),
            View::TYPE_3D => (vk::ImageType::TYPE_3D, vk::ImageCreateFlags::empty()),
            View::CUBE | View::CUBE_ARRAY => (vk::ImageType::TYPE_2D, vk::ImageCreateFlags::CUBE_COMPATIBLE),
            _ => (vk::ImageType::TYPE_2D, vk::ImageCreateFlags::empty()),
        };
        let usage = picture.usage | vk::ImageUsageFlags::TRANSFER_SRC | vk::ImageUsageFlags::TRANSFER_DST;
        let (instance, tiling) = (&device.vulkan.instance, vk::ImageTiling::OPTIMAL);
        // SAFETY: the physical device is this instance's.
        let offered = unsafe {
            instance.get_physical_device_image_format_properties(device.physical, format, ty, tiling, usage, flags)
        };
        if !offered.is_ok_and(|offered| offered.sample_counts.contains(picture.samples)) {
            return Err(Error::Module(format!("the device has no such image of the format {format:?} as it needs")));
        }
        let info = vk::ImageCreateInfo::default().flags(flags).image_type(ty).format(format).extent(picture.extent);
        let info = info.mip_levels(picture.levels).array_layers(picture.layers).samples(picture.samples).usage(usage);
        // SAFETY: the device has such images, and the memory is allocated to this one's requirements.
        let image = unsafe {
            let image = self.arena.keep(device.handle.create_image(&info, None), ash::Device::destroy_image)?;
            let wanted = [vk::MemoryPropertyFlags::DEVICE_LOCAL, vk::MemoryPropertyFlags::empty()];
            let memory = self.allocate(device.handle.get_image_memory_requirements(image), &wanted)?;
            device.handle.bind_image_memory(image, memory, 0)?;
            image
        };
        let (regions, layout) = picture.in_buffer();
        // The samples of an image cannot be copied.
        let output = output.filter(|_| picture.samples == vk::SampleCountFlags::TYPE_1);
        self.add(layout, Target::Image(image, picture, regions), output)?;
        let info = vk::ImageViewCreateInfo::default().image(image).view_type(picture.view).format(format);
        // SAFETY: the image is alive and has memory.
        let made = unsafe { device.handle.create_image_view(&info.subresource_range(picture.whole()), None) };
        self.arena.keep(made, ash::Device::destroy_image_view)
    }

    fn add(&mut self, layout: Layout, target: Target, output: Option<String>) -> Result<(), Error> {
        let visible = vk::MemoryPropertyFlags::HOST_VISIBLE | vk::MemoryPropertyFlags::HOST_COHERENT;
        let wanted = [visible | vk::MemoryPropertyFlags::HOST_CACHED, visible];
        let (staging, memory) = self.bare_buffer(&layout, vk::BufferUsageFlags::empty(), &wanted)?;
        // SAFETY: the memory is visible to the host, holds the buffer, and stays mapped for as long as the arena lives.
        let memory = unsafe {
            let start = self.arena.handle().map_memory(memory, 0, vk::WHOLE_SIZE, vk::MemoryMapFlags::empty())?;
            start.write_bytes(0, padded_size(&layout));
            std::slice::from_raw_parts_mut(start.cast(), padded_size(&layout))
        };
        self.all.push(Resource { output, layout, memory, staging, target });
        Ok(())
    }

    fn bare_buffer(
        &self,
        layout: &Layout,
        usage: vk::BufferUsageFlags,
        wanted: &[vk::MemoryPropertyFlags],
    ) -> Result<(vk::Buffer, vk::DeviceMemory), Error> {
        let usage = usage | vk::BufferUsageFlags::TRANSFER_SRC | vk::BufferUsageFlags::TRANSFER_DST;
        let (device, info) = (self.arena.handle(), vk::BufferCreateInfo::default().size(padded_size(layout) as u64));
        // SAFETY: the size is above 0, and the memory is allocated to this buffer's requirements.
        unsafe {
            let buffer =
                self.arena.keep(device.create_buffer(&info.usage(usage), None), ash::Device::destroy_buffer)?;
            let memory = self.allocate(device.get_buffer_memory_requirements(buffer), wanted)?;
            device.bind_buffer_memory(buffer, memory, 0)?;
            Ok((buffer, memory))
        }
    }

    /// Memory with the first of the `wanted` properties that can be had.
    fn allocate(
        &self,
        needs: vk::MemoryRequirements,
        wanted: &[vk::MemoryPropertyFlags],
    ) -> Result<vk::DeviceMemory, Error> {
        let device = self.arena.device;
        // SAFETY: the physical device is this instance's.
        let offered = unsafe { device.vulkan.instance.get_physical_device_memory_properties(device.physical) };
        let allowed =
            (0..).zip(offered.memory_types_as_slice()).filter(|(index, _)| needs.memory_type_bits >> index & 1 == 1);
        let with = |&flags| allowed.clone().find(|(_, ty)| ty.property_flags.contains(flags));
        let (index, _) = wanted.iter().find_map(with).ok_or(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY)?;
        let info = vk::MemoryAllocateInfo::default().allocation_size(needs.size).memory_type_index(index);
        // SAFETY: the device has this type of memory.
        self.arena.keep(unsafe { device.handle.allocate_memory(&info, None) }, ash::Device::free_memory)
    }
}

fn padded_size(layout: &Layout) -> usize {
    layout.size().max(1).next_multiple_of(BUFFER_ALIGNMENT)
}

impl Resource<'_> {
    /// Records a copy of the host's bytes to the device. An image is left in the general layout.
    ///
    /// # Safety
    /// `commands` is being recorded, outside a render pass.
    pub unsafe fn upload(&self, device: &ash::Device, commands: vk::CommandBuffer) {
        let (general, transfer) = (vk::ImageLayout::GENERAL, vk::PipelineStageFlags::TRANSFER);
        // SAFETY: both sides are alive, and were made for the same layout.
        unsafe {
            let (image, picture, regions) = match &self.target {
                Target::Buffer(buffer) => {
                    return device.cmd_copy_buffer(commands, self.staging, *buffer, &self.whole());
                }
                Target::Image(image, picture, regions) => (*image, picture, regions),
            };
            let barrier = vk::ImageMemoryBarrier::default().image(image).subresource_range(picture.whole());
            let barriers = [barrier.new_layout(general).dst_access_mask(vk::AccessFlags::TRANSFER_WRITE)];
            device.cmd_pipeline_barrier(commands, transfer, transfer, Default::default(), &[], &[], &barriers);
            if picture.samples == vk::SampleCountFlags::TYPE_1 {
                device.cmd_copy_buffer_to_image(commands, self.staging, image, general, regions);
            } else {
                let colour = match picture.texel.cell.is_normalized {
                    true => vk::ClearColorValue { float32: [0.2, 0.4, 0.6, 0.8] },
                    false => vk::ClearColorValue::default(),
                };
                device.cmd_clear_color_image(commands, image, general, &colour, &[picture.whole()]);
            }
        }
    }

    /// Records a copy of an output back to the host.
    ///
    /// # Safety
    /// As for [`Self::upload`], which came before it.
    pub unsafe fn download(&self, device: &ash::Device, commands: vk::CommandBuffer) {
        // SAFETY: both sides are alive, and were made for the same layout.
        unsafe {
            match &self.target {
                Target::Buffer(buffer) => device.cmd_copy_buffer(commands, *buffer, self.staging, &self.whole()),
                Target::Image(image, _, regions) => {
                    device.cmd_copy_image_to_buffer(commands, *image, vk::ImageLayout::GENERAL, self.staging, regions);
                }
            }
        }
    }

    fn whole(&self) -> [vk::BufferCopy; 1] {
        [vk::BufferCopy::default().size(self.memory.len() as u64)]
    }
}
