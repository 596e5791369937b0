//! Asking the driver what it made of each entry point.

use ash::{khr, vk};

use super::arena::Arena;
use super::declarations::Declarations;
use super::device::text;
use super::interface::{EntryPoint, entry_points};
use super::pipeline::Frame;
use super::{Device, Error, Measurement, Purpose, feeder};

/// Compiles each vertex, fragment and compute entry point of a module, alone.
pub(super) fn measure(device: &Device, words: &[u32]) -> Result<Vec<Measurement>, Error> {
    let measure_one = |entry: &EntryPoint| {
        let arena = Arena::new(device);
        let needs_feeder = entry.stage == vk::ShaderStageFlags::FRAGMENT && !device.has_libraries;
        let feeder = needs_feeder.then(|| feeder::feeding(&entry.inputs));
        let pipeline = Frame::new(&arena, entry, Purpose::Statistics)?.compile(words, feeder.as_deref())?;
        read_statistics(device, pipeline, entry)
    };
    entry_points(&Declarations::read(words))?.iter().map(measure_one).collect()
}

fn read_statistics(device: &Device, pipeline: vk::Pipeline, entry: &EntryPoint) -> Result<Measurement, Error> {
    let functions = khr::pipeline_executable_properties::Device::new(&device.vulkan.instance, &device.handle);
    // SAFETY: the device was chosen for having the extension, and the pipeline is alive.
    let executables =
        unsafe { functions.get_pipeline_executable_properties(&vk::PipelineInfoKHR::default().pipeline(pipeline)) }?;
    // A driver may compile a stage at several SIMD widths. Only the narrowest is always there.
    let of_stage = (0..).zip(&executables).filter(|(_, executable)| executable.stages.contains(entry.stage));
    let (index, executable) = (of_stage.clone())
        .min_by_key(|(_, executable)| executable.subgroup_size)
        .ok_or_else(|| Error::Refused("it reports no code for this stage".into()))?;
    let which = vk::PipelineExecutableInfoKHR::default().pipeline(pipeline).executable_index(index);
    // SAFETY: the pipeline was made to capture statistics, and has an executable of this index.
    let statistics = unsafe { functions.get_pipeline_executable_statistics(&which) }?;
    Ok(Measurement {
        entry_point: entry.name.to_string_lossy().into_owned(),
        stage: entry.stage_name(),
        width: executable.subgroup_size,
        widest: of_stage.map(|(_, executable)| executable.subgroup_size).max().unwrap_or(0),
        statistics: statistics.iter().map(|statistic| (text(statistic.name_as_c_str()), value(statistic))).collect(),
    })
}

fn value(statistic: &vk::PipelineExecutableStatisticKHR) -> f64 {
    use vk::PipelineExecutableStatisticFormatKHR as Format;
    // SAFETY: `format` says which member of the union the driver wrote.
    unsafe {
        match statistic.format {
            Format::BOOL32 => statistic.value.b32.into(),
            Format::INT64 => statistic.value.i64 as f64,
            Format::UINT64 => statistic.value.u64 as f64,
            _ => statistic.value.f64,
        }
    }
}
