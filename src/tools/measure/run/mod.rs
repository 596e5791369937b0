//! Running an entry point on seeded data, and timing it with the device's timestamps.
//!
//! Two modules are compiled in one layout and run in turns on the same resources, so that whatever slows the device
//! slows both.

mod agreement;
#[allow(unsafe_code)]
mod bench;
mod capture;
mod data;
mod layout;
#[allow(unsafe_code)]
mod memory;
mod picture;
#[allow(unsafe_code)]
mod scene;

use ash::vk;
use bench::Bench;
use data::{Data, Family};
use layout::{Cell, Layout};
use spirv::{Capability, Op};

use super::arena::Arena;
use super::declarations::Declarations;
use super::feeder::{self, CORNERS};
use super::interface::{Binding, Descriptor, EntryPoint, entry_points};
use super::types::Number;
use super::{Agreement, Device, Error, Step, Timing, Workload};

/// The side of the square of invocations: enough to fill a GPU, and few enough for a CPU.
const GPU_SIDE: u32 = 256;
const SOFTWARE_SIDE: u32 = 64;
/// Draws are repeated until a round takes this many nanoseconds, which is long beside the cost of starting one.
const LEAST_ROUND: f64 = 2e6;
const MAX_REPEATS: u32 = 4096;
/// A slow shader gets fewer rounds, once all of them have taken [`ENOUGH_TIME`] nanoseconds. Both counts are even, so
/// that each module goes first as often as the other.
const ROUNDS: usize = 30;
const LEAST_ROUNDS: usize = 6;
const ENOUGH_TIME: f64 = 2e9;

/// An entry point in one module.
struct Subject<'m> {
    words: &'m [u32],
    declarations: &'m Declarations<'m>,
    entry: &'m EntryPoint,
}

/// The entry points of one name and stage.
struct Case<'m> {
    subjects: Vec<Subject<'m>>,
    /// The first one's interface, with room for the others' resources and for the harness buffer.
    entry: EntryPoint,
    /// Where a vertex shader's outputs go, or a fragment shader's inputs come from.
    harness: Binding,
    side: u32,
}

/// Times each entry point of the first module, and its namesake in a second. `announce` hears of each step.
pub(super) fn time(
    device: &Device,
    modules: &[&[u32]],
    workload: Workload,
    announce: &dyn Fn(Step),
) -> Result<Vec<Timing>, Error> {
    if device.queue_properties.timestamp_valid_bits == 0 {
        return Err(Error::NoDevice(format!("{} has no timestamps", device.info.name)));
    }
    let side = workload.side.unwrap_or(if device.info.is_software { SOFTWARE_SIDE } else { GPU_SIDE });
    let declarations: Vec<_> = modules.iter().map(|words| Declarations::read(words)).collect();
    let entries = declarations.iter().map(entry_points).collect::<Result<Vec<_>, _>>()?;
    let time_one = |first: &EntryPoint| {
        let subject = |module: usize| {
            announce(step(module, "preparing", first));
            let entry = entries[module].iter().find(|entry| (&entry.name, entry.stage) == (&first.name, first.stage));
            let entry = entry.ok_or_else(|| Error::Module("it has no such entry point".into()))?;
            Subject { words: modules[module], declarations: &declarations[module], entry }.runnable_on(device)
        };
        let case = Case::new((0..modules.len()).map(subject).collect::<Result<_, _>>()?, side)?;
        case.time(device, workload, announce)
    };
    entries.iter().take(1).flatten().map(time_one).collect()
}

fn step(module: usize, verb: &str, entry: &EntryPoint) -> Step {
    Step { module, activity: format!("{verb} `{}`", entry.name.to_string_lossy().escape_debug()) }
}

impl Subject<'_> {
    fn runnable_on(self, device: &Device) -> Result<Self, Error> {
        let addresses = [Capability::PhysicalStorageBufferAddresses as u32];
        // An address in made-up data points anywhere, and no bounds check covers it.
        if self.declarations.all(Op::Capability).any(|capability| capability == addresses) {
            return Err(Error::Module("it reads memory by address, and no address can be made up".into()));
        }
        let can_draw = device.queue_properties.queue_flags.contains(vk::QueueFlags::GRAPHICS);
        if self.entry.stage != vk::ShaderStageFlags::COMPUTE && !can_draw {
            return Err(Error::Module("the device runs only compute shaders".into()));
        }
        let workgroup = self.entry.workgroup.into_iter().fold(1, u32::saturating_mul);
        if !(1..=device.limits.max_compute_work_group_invocations).contains(&workgroup) {
            return Err(Error::Module(format!("the device has no workgroups of {workgroup} invocations")));
        }
        Ok(self)
    }

    /// The kind of each number that a vertex shader passes on.
    fn captured(&self) -> Vec<Number> {
        let is_vertex = self.entry.stage == vk::ShaderStageFlags::VERTEX;
        capture::lanes(self.declarations, self.entry).iter().filter(|_| is_vertex).map(|lane| lane.cell.kind).collect()
    }
}

impl<'m> Case<'m> {
    fn new(subjects: Vec<Subject<'m>>, side: u32) -> Result<Self, Error> {
        let mut entry = subjects[0].entry.clone();
        for other in &subjects[1..] {
            entry.make_room_for(other.entry);
            entry.unset_sizes.extend(&other.entry.unset_sizes);
            let fits = |(binding, own): (_, &Descriptor)| {
                own.ty == entry.descriptors[binding].ty && own.count <= entry.descriptors[binding].count
            };
            let has_same_outputs =
                other.entry.colour_targets() == entry.colour_targets() && other.captured() == subjects[0].captured();
            let has_no_new_input = other.entry.inputs.iter().all(|input| entry.inputs.contains(input));
            if !(other.entry.descriptors.iter().all(fits) && has_same_outputs && has_no_new_input) {
                return Err(Error::Module("its inputs, outputs or bindings are not those of the first shader".into()));
            }
        }
        let is_free = |binding: &Binding| !entry.descriptors.contains_key(binding);
        let harness = (0..).map(|binding| (0, binding)).find(is_free).unwrap_or_default();
        if entry.stage != vk::ShaderStageFlags::COMPUTE {
            let (ty, stage) = (vk::DescriptorType::STORAGE_BUFFER, vk::ShaderStageFlags::VERTEX);
            entry.descriptors.insert(harness, Descriptor { ty, count: 1, stage, variable: 0 });
        }
        Ok(Self { subjects, entry, harness, side })
    }

    fn time(&self, device: &Device, workload: Workload, announce: &dyn Fn(Step)) -> Result<Timing, Error> {
        let arena = Arena::new(device);
        let mut bench = Bench::new(&arena, self, announce)?;
        let agreement = match &self.subjects[..] {
            [first, second] if second.entry.descriptors.keys().any(|at| !first.entry.descriptors.contains_key(at)) => {
                Some(Agreement::Unknown("the second shader has a binding that the first lacks".into()))
            }
            [_, _] => Some(agreement::compare(&mut bench, workload)?),
            _ => None,
        };
        bench.load(Data { workload, family: Family::Positive, nudge: 0 })?;
        let repeats = self.warm_up(&bench)?;

        let invocations = f64::from(repeats) * f64::from(self.invocations());
        let (mut rounds, mut spent) = (vec![Vec::new(); self.subjects.len()], 0.0);
        for round in 0..ROUNDS {
            if round >= LEAST_ROUNDS && round % 2 == 0 && spent > ENOUGH_TIME {
                break;
            }
            for turn in 0..rounds.len() {
                let module = (round + turn) % rounds.len();
                let nanoseconds = bench.time(module, repeats)?;
                rounds[module].push(nanoseconds / invocations);
                spent += nanoseconds;
            }
        }
        let entry_point = self.entry.name.to_string_lossy().into_owned();
        Ok(Timing { entry_point, stage: self.entry.stage_name(), rounds, agreement })
    }

    /// Runs each module once, as a driver may finish compiling it only then. Gives the repeats that fill a round.
    fn warm_up(&self, bench: &Bench) -> Result<u32, Error> {
        (0..self.subjects.len()).try_for_each(|module| bench.time(module, 1).map(drop))?;
        let mut repeats = 1;
        // The shorter of two, lest an interruption end the search.
        while repeats < MAX_REPEATS && bench.time(0, repeats)?.min(bench.time(0, repeats)?) < LEAST_ROUND {
            repeats *= 2;
        }
        Ok(repeats)
    }

    fn step(&self, module: usize, verb: &str) -> Step {
        step(module, verb, &self.entry)
    }

    /// The module as it is run.
    fn code(&self, module: usize) -> Result<Vec<u32>, Error> {
        let Subject { words, declarations, entry } = self.subjects[module];
        match entry.stage {
            vk::ShaderStageFlags::VERTEX => {
                capture::capturing(words, declarations, entry, self.harness, self.invocations())
            }
            _ => Ok(words.to_vec()),
        }
    }

    fn feeder(&self) -> Option<Vec<u32>> {
        (self.entry.stage == vk::ShaderStageFlags::FRAGMENT).then(|| feeder::covering(&self.entry.inputs, self.harness))
    }

    /// The numbers at [`Self::harness`], a word for each vertex of each lane, and their name if they are results.
    fn harness_buffer(&self) -> (Layout, Option<String>) {
        let (lanes, vertices, output) = if self.entry.stage == vk::ShaderStageFlags::VERTEX {
            (self.subjects[0].captured(), self.invocations() as usize, Some("the vertex outputs".into()))
        } else {
            let lanes = self.entry.inputs.iter().flat_map(|input| vec![input.kind; input.lanes as usize]);
            (lanes.collect(), CORNERS as usize, None)
        };
        let mut layout = Layout::default();
        for (lane, kind) in lanes.into_iter().enumerate() {
            let cell = Cell::new(kind, size_of::<u32>());
            layout.insert(lane * vertices * cell.bytes, Layout::packed(cell, vertices));
        }
        (layout, output)
    }

    /// The grid of one dispatch: a row, or a square if the workgroup has more than one row.
    fn workgroups(&self) -> [u32; 2] {
        match self.entry.workgroup {
            [x, 1, _] => [self.side.pow(2).div_ceil(x).min(u16::MAX.into()), 1],
            [x, y, _] => [self.side.div_ceil(x), self.side.div_ceil(y)],
        }
    }

    /// The vertices, pixels or compute invocations of one draw or dispatch.
    fn invocations(&self) -> u32 {
        match self.entry.stage {
            vk::ShaderStageFlags::VERTEX => self.side.pow(2) / CORNERS * CORNERS,
            vk::ShaderStageFlags::FRAGMENT => self.side.pow(2),
            _ => self.workgroups().iter().chain(&self.entry.workgroup).product(),
        }
    }
}
