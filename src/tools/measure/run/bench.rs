//! Recording and submitting the runs of one entry point.

use ash::vk;

use super::Case;
use super::data::Data;
use super::scene::Scene;
use crate::tools::measure::arena::Arena;
use crate::tools::measure::feeder::CORNERS;
use crate::tools::measure::pipeline::Frame;
use crate::tools::measure::{Error, Purpose, Step};

/// One entry point of each module, compiled and ready to run on the same resources.
pub(super) struct Bench<'a> {
    arena: &'a Arena<'a>,
    case: &'a Case<'a>,
    announce: &'a dyn Fn(Step),
    frame: Frame<'a>,
    pipelines: Vec<vk::Pipeline>,
    pub scene: Scene<'a>,
    push_constants: Vec<u8>,
    commands: vk::CommandBuffer,
    timestamps: vk::QueryPool,
}

impl<'a> Bench<'a> {
    /// `announce` hears of each compilation and each run before it starts.
    pub fn new(arena: &'a Arena<'a>, case: &'a Case<'a>, announce: &'a dyn Fn(Step)) -> Result<Self, Error> {
        announce(case.step(0, "preparing"));
        let frame = Frame::new(arena, &case.entry, Purpose::Running)?;
        let (scene, mut pipelines) = (Scene::new(arena, case, &frame)?, Vec::new());
        for module in 0..case.subjects.len() {
            announce(case.step(module, "compiling"));
            pipelines.push(frame.compile(&case.code(module)?, case.feeder().as_deref())?);
        }
        let push_constants = vec![0; scene.push_constants.size().next_multiple_of(size_of::<u32>())];
        let device = arena.handle();
        let pool = vk::CommandPoolCreateInfo::default().flags(vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER);
        let queries = vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::TIMESTAMP).query_count(2);
        // SAFETY: the device was opened with a queue of this family.
        let (commands, timestamps) = unsafe {
            let pool = device.create_command_pool(&pool.queue_family_index(arena.device.queue_family), None);
            let pool = arena.keep(pool, ash::Device::destroy_command_pool)?;
            let one = vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
            let timestamps = arena.keep(device.create_query_pool(&queries, None), ash::Device::destroy_query_pool)?;
            (device.allocate_command_buffers(&one)?[0], timestamps)
        };
        Ok(Self { arena, case, announce, frame, pipelines, scene, push_constants, commands, timestamps })
    }

    /// Puts this data in every resource.
    pub fn load(&mut self, data: Data) -> Result<(), Error> {
        data.fill(0, &self.scene.push_constants, &mut self.push_constants);
        for (number, resource) in (1..).zip(&mut self.scene.resources.all) {
            data.fill(number, &resource.layout, resource.memory);
        }
        // SAFETY: `submit` is recording.
        self.submit(|device| {
            self.scene.resources.all.iter().for_each(|own| unsafe { own.upload(device, self.commands) })
        })
    }

    /// The bytes of each output as the host has them, which between runs is the loaded data.
    pub fn outputs(&self) -> Vec<Vec<u8>> {
        self.scene.resources.all.iter().filter(|own| own.output.is_some()).map(|own| own.memory.to_vec()).collect()
    }

    /// The bytes of each output after one run of a module on the loaded data.
    pub fn results(&mut self, module: usize) -> Result<Vec<Vec<u8>>, Error> {
        let loaded = self.outputs();
        self.time(module, 1)?;
        let outputs = self.scene.resources.all.iter().filter(|own| own.output.is_some());
        // SAFETY: `submit` is recording, and `time` uploaded them.
        self.submit(|device| outputs.for_each(|output| unsafe { output.download(device, self.commands) }))?;
        let results = self.outputs();
        let outputs = self.scene.resources.all.iter_mut().filter(|own| own.output.is_some());
        outputs.zip(loaded).for_each(|(output, bytes)| output.memory.copy_from_slice(&bytes));
        Ok(results)
    }

    /// The nanoseconds that some draws or dispatches of a module take, starting from the loaded data.
    pub fn time(&self, module: usize, repeats: u32) -> Result<f64, Error> {
        (self.announce)(self.case.step(module, "running"));
        let (commands, end) = (self.commands, vk::PipelineStageFlags::BOTTOM_OF_PIPE);
        // SAFETY: `submit` is recording, and the scene was made for the frame of these pipelines.
        self.submit(|device| unsafe {
            let outputs = self.scene.resources.all.iter().filter(|own| own.output.is_some());
            outputs.for_each(|output| output.upload(device, commands));
            device.cmd_reset_query_pool(commands, self.timestamps, 0, 2);
            self.bind(module);
            self.barrier();
            device.cmd_write_timestamp(commands, end, self.timestamps, 0);
            // Without this one, lavapipe puts the first timestamp off until after a dispatch.
            self.barrier();
            self.work(repeats);
            self.barrier();
            device.cmd_write_timestamp(commands, end, self.timestamps, 1);
        })?;
        let (device, mut ticks) = (self.arena.device, [0_u64; 2]);
        let flags = vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WAIT;
        // SAFETY: both queries were written.
        unsafe { device.handle.get_query_pool_results(self.timestamps, 0, &mut ticks, flags) }?;
        let passed = ticks[1].wrapping_sub(ticks[0]) & u64::MAX >> (64 - device.queue_properties.timestamp_valid_bits);
        Ok(passed.max(1) as f64 * f64::from(device.limits.timestamp_period))
    }

    /// Runs what `record` records, and waits until the host can see all that it wrote.
    fn submit(&self, record: impl FnOnce(&ash::Device)) -> Result<(), Error> {
        let (device, commands) = (self.arena.handle(), [self.commands]);
        // SAFETY: the last submission has ended, and only this thread uses the queue.
        unsafe {
            device.begin_command_buffer(self.commands, &vk::CommandBufferBeginInfo::default())?;
            record(device);
            self.barrier();
            device.end_command_buffer(self.commands)?;
            let queue = device.get_device_queue(self.arena.device.queue_family, 0);
            device.queue_submit(queue, &[vk::SubmitInfo::default().command_buffers(&commands)], vk::Fence::null())?;
            Ok(device.queue_wait_idle(queue)?)
        }
    }

    /// Makes all that follows, and the host, wait for all that came before. `commands` must be recording.
    unsafe fn barrier(&self) {
        use vk::{AccessFlags as Access, PipelineStageFlags as Stage};
        let barrier = vk::MemoryBarrier::default().src_access_mask(Access::MEMORY_WRITE);
        let barriers = [barrier.dst_access_mask(Access::MEMORY_READ | Access::MEMORY_WRITE | Access::HOST_READ)];
        let (before, after) = (Stage::ALL_COMMANDS, Stage::ALL_COMMANDS | Stage::HOST);
        // SAFETY: no render pass is open.
        unsafe {
            self.arena.handle().cmd_pipeline_barrier(
                self.commands,
                before,
                after,
                Default::default(),
                &barriers,
                &[],
                &[],
            )
        };
    }

    /// `commands` must be recording.
    unsafe fn bind(&self, module: usize) {
        let (device, commands, layout, stage) =
            (self.arena.handle(), self.commands, self.frame.layout, self.case.entry.stage);
        let is_compute = stage == vk::ShaderStageFlags::COMPUTE;
        let point = if is_compute { vk::PipelineBindPoint::COMPUTE } else { vk::PipelineBindPoint::GRAPHICS };
        // SAFETY: the scene was made for the frame of these pipelines.
        unsafe {
            device.cmd_bind_pipeline(commands, point, self.pipelines[module]);
            if !self.scene.sets.is_empty() {
                device.cmd_bind_descriptor_sets(commands, point, layout, 0, &self.scene.sets, &[]);
            }
            if !self.push_constants.is_empty() {
                device.cmd_push_constants(commands, layout, stage, 0, &self.push_constants);
            }
            if let Some(buffer) = self.scene.vertex_buffer {
                device.cmd_bind_vertex_buffers(commands, 0, &[buffer], &[0]);
            }
        }
    }

    /// Nothing separates the repeats, so a GPU overlaps them and stays full. It must follow [`Self::bind`].
    unsafe fn work(&self, repeats: u32) {
        let (device, commands, side) = (self.arena.handle(), self.commands, self.case.side);
        let area = vk::Rect2D::from(vk::Extent2D { width: side, height: side });
        let pass = vk::RenderPassBeginInfo::default().render_pass(self.frame.render_pass).render_area(area);
        // SAFETY: all that the pipeline reads is bound.
        unsafe {
            let vertices = match self.case.entry.stage {
                vk::ShaderStageFlags::VERTEX => self.case.invocations(),
                vk::ShaderStageFlags::FRAGMENT => CORNERS,
                _ => {
                    let [x, y] = self.case.workgroups();
                    return (0..repeats).for_each(|_| device.cmd_dispatch(commands, x, y, 1));
                }
            };
            let viewport = vk::Viewport::default().width(side as f32).height(side as f32).max_depth(1.0);
            device.cmd_set_viewport(commands, 0, &[viewport]);
            device.cmd_set_scissor(commands, 0, &[area]);
            device.cmd_begin_render_pass(
                commands,
                &pass.framebuffer(self.scene.framebuffer),
                vk::SubpassContents::INLINE,
            );
            (0..repeats).for_each(|_| device.cmd_draw(commands, vertices, 1, 0, 0));
            device.cmd_end_render_pass(commands);
        }
    }
}
