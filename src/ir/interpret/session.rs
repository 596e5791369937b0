//! One run: its invocation, its calls, and where its values come from.

use rustc_hash::FxHashMap;

use super::Executable;
use super::layout::{Layout, Pointer};
use super::memory::{Cells, Place, World, block_root};
use super::samples::{Inputs, Random, hash, nudged};
use super::trace::{Ending, Event, Trace};
use crate::ir::{
    BlockId, Builder, BuiltIn, ConstantId, Contents, Exit, Function, Global, Lanes, Linkage, Memory, Scalar, Space,
    Terminator, Type, TypeId, VariableId,
};

/// A run ends after this many operations. That bounds loops, and lets typical ones finish.
pub(super) const STEP_BUDGET: usize = 100_000;
/// Shaders cannot recurse, but a damaged one might.
const MAX_CALL_DEPTH: usize = 64;
/// The size of a workgroup that specialization sets.
const ASSUMED_WORKGROUP: [u32; 3] = [4, 1, 1];
/// No device has more invocations in a workgroup.
const MAX_INVOCATIONS: u32 = 2048;
/// The width and the height within which fragments lie.
const FRAMEBUFFER_SIZE: f64 = 4096.0;
const SUBGROUP_SIZE: u32 = 32;

/// Runs a shader's first entry point on the inputs of one seed.
#[cfg(feature = "internals")]
pub fn run<'a>(program: impl Into<Executable<'a>>, seed: u64) -> Trace {
    let program = program.into();
    let entry = entries(&program).next().unwrap_or(0);
    let setup = Setup { entry, budget: STEP_BUDGET, ..Setup::default() };
    Session::record(&program, setup, &mut world(&program, entry, Inputs { seed, is_exact: false }))
}

/// The functions that are called from outside. In a shader that does not say, those are all.
pub(super) fn entries<'a>(program: &'a Executable<'_>) -> impl Iterator<Item = usize> + 'a {
    let functions = &program.shader.functions;
    let is_internal = |function: &Function| function.linkage == Linkage::Internal;
    let says = !functions.iter().all(is_internal);
    (0..functions.len()).filter(move |&index| !(says && is_internal(&functions[index])))
}

pub(super) fn world(program: &Executable<'_>, entry: usize, inputs: Inputs) -> World {
    World::new(inputs, matches!(program.shader.functions[entry].linkage, Linkage::Entry { owns_outputs: true, .. }))
}

/// How a run is made.
#[derive(Clone, Copy, Default)]
pub(super) struct Setup {
    /// The index of the function to run.
    pub entry: usize,
    pub budget: usize,
    /// A NaN or an infinity is undefined where the operation's mode says that there is none.
    pub trusts_modes: bool,
    /// Other than 0: float inputs and loosely rounded results move by a few last places.
    pub nudge: u64,
    /// The rest of the workgroup first runs up to its first barrier, and what it stores in workgroup memory stays.
    pub with_workgroup: bool,
}

/// What an opaque value stands for, where the run knows more of it than its identity.
pub(super) enum Object {
    /// `None` is out of bounds.
    Pointer(Option<Pointer>),
    /// A structure or an array, as its scalars.
    Aggregate(Lanes),
}

/// One call.
struct Frame<'a> {
    function: &'a Function,
    block: BlockId,
    arguments: Vec<Lanes>,
    /// What it has returned.
    results: Vec<Lanes>,
}

/// The world around one run of a [`Runnable`](super::Runnable).
pub struct Session<'a> {
    pub(super) program: &'a Executable<'a>,
    pub(super) setup: Setup,
    pub(super) trace: Trace,
    pub(super) jitter: Random,
    pub(super) layout: Layout<'a>,
    pub(super) world: &'a mut World,
    pub(super) cells: Cells,
    pub(super) objects: FxHashMap<u64, Object>,
    /// How often the life of each local variable has begun.
    pub(super) lives: FxHashMap<u64, u64>,
    /// How many effects have written to each memory.
    pub(super) epochs: FxHashMap<Memory, u64>,
    /// Whether this is not the invocation that is watched, and so ends at a barrier.
    pub(super) is_neighbour: bool,
    frames: Vec<Frame<'a>>,
}

impl<'a> Session<'a> {
    pub(super) fn record(program: &Executable<'_>, setup: Setup, world: &mut World) -> Trace {
        let size = match program.shader.functions[setup.entry].linkage {
            Linkage::Entry { workgroup_size: Some(size), .. } => size.map(|side| side.clamp(1, MAX_INVOCATIONS)),
            _ => ASSUMED_WORKGROUP,
        };
        let count = size.iter().fold(1, |count, side| (count * side).min(MAX_INVOCATIONS));
        // Shaders give their first few invocations most to do.
        let mut random = world.inputs.random(0);
        let among = random.pick(&[1, 2, count]).min(count);
        let watched = random.below(among as usize) as u32;
        let mut shared = Cells::default();
        for index in (0..count).filter(|&index| setup.with_workgroup && index != watched) {
            let mut neighbour = Session::new(program, setup, world, shared);
            neighbour.is_neighbour = true;
            neighbour.invoke(size, index);
            shared = neighbour.cells.within(|space| space == Space::Workgroup);
        }
        let mut session = Session::new(program, setup, world, shared);
        session.invoke(size, watched);
        session.trace
    }

    fn new(program: &'a Executable<'a>, setup: Setup, world: &'a mut World, cells: Cells) -> Self {
        Self {
            program,
            setup,
            trace: Trace::default(),
            jitter: world.inputs.random(setup.nudge),
            layout: Layout::new(&program.shader.globals.types),
            world,
            cells,
            objects: FxHashMap::default(),
            lives: FxHashMap::default(),
            epochs: FxHashMap::default(),
            is_neighbour: false,
            frames: Vec::new(),
        }
    }

    /// Runs the entry point as invocation `index` of a workgroup.
    fn invoke(&mut self, size: [u32; 3], index: u32) {
        let local = [index % size[0], index / size[0] % size[1], index / size[0] / size[1]];
        // Most kernels return at once from any group but the first, as the seeded sizes are small.
        let mut random = self.world.inputs.random(1);
        let group = if random.one_in(3) { [(); 3].map(|()| random.below(3) as u32) } else { [0; 3] };
        let global = [0, 1, 2].map(|axis| group[axis] * size[axis] + local[axis]);
        let globals = &self.program.shader.globals;
        for (id, variable) in (0..).map(VariableId).zip(&globals.variables) {
            let numbers =
                |numbers: &[u32]| numbers.iter().map(|&bits| Some(Scalar::new(Type::I32, bits.into()))).collect();
            let contents: Lanes = match (variable.initializer, variable.built_in) {
                (Some(constant), _) => self.constant(constant),
                (_, Some(BuiltIn::LocalInvocationId)) => numbers(&local),
                (_, Some(BuiltIn::LocalInvocationIndex)) => numbers(&[index]),
                (_, Some(BuiltIn::WorkgroupId)) => numbers(&group),
                (_, Some(BuiltIn::GlobalInvocationId)) => numbers(&global),
                (_, Some(BuiltIn::SubgroupInvocationId)) => numbers(&[index % SUBGROUP_SIZE]),
                (_, Some(BuiltIn::FragCoord)) => {
                    let mut lanes = self.samples(hash("FragCoord"), [Type::F32; 4]);
                    let on_screen = |it: Scalar| Scalar::from_float(it.ty, it.float().abs().min(FRAMEBUFFER_SIZE));
                    lanes.iter_mut().take(2).for_each(|lane| *lane = lane.map(on_screen));
                    lanes
                }
                _ => continue,
            };
            let pointer = self.variable(id);
            self.store(pointer, &contents, None);
        }
        let lanes = self.call_with_samples(self.setup.entry);
        let is_entry = self.program.shader.functions[self.setup.entry].linkage != Linkage::External;
        self.finish("return", lanes, |space| match space {
            Space::Function => false,
            Space::Private | Space::Workgroup => !is_entry,
            _ => true,
        });
    }

    /// Calls a function on seeded arguments. Returns the scalars of its result.
    pub(super) fn call_with_samples(&mut self, index: usize) -> Lanes {
        let function = &self.program.shader.functions[index];
        let argument = |(number, &parameter)| {
            let (ty, data) = (function.graph.ty(parameter), function.leaf(parameter).and_then(|leaf| leaf.data));
            self.sampled(hash(("parameter", number)), ty, data)
        };
        let arguments = (0_u32..).zip(&function.parameters).map(argument).collect();
        let results = self.call(index, arguments);
        results.iter().flat_map(|lanes| self.scalars(lanes, function.result)).collect()
    }

    pub(super) fn call(&mut self, index: usize, arguments: Vec<Lanes>) -> Vec<Lanes> {
        if self.frames.len() == MAX_CALL_DEPTH {
            self.end(Ending::Exhausted);
            return Vec::new();
        }
        let program = self.program;
        let function = &program.shader.functions[index];
        self.trace.steps += function.graph.len() / 8;
        self.frames.push(Frame { function, block: BlockId(0), arguments, results: Vec::new() });
        program.code[index].run(self);
        self.frames.pop().map_or_else(Vec::new, |frame| frame.results)
    }

    fn frame(&self) -> &Frame<'a> {
        self.frames.last().expect("a function is running")
    }

    /// The function and the block that are running.
    pub(super) fn here(&self) -> (&'a Function, BlockId) {
        (self.frame().function, self.frame().block)
    }

    pub(super) fn end(&mut self, ending: Ending) {
        self.trace.ending.get_or_insert(ending);
    }

    /// Ends the invocation, and shows the memory that outlives it.
    pub(super) fn finish(&mut self, name: &'static str, lanes: Lanes, outlives: impl Fn(Space) -> bool) {
        if self.trace.ending.is_none() {
            let memory = self.cells.within(|space| outlives(space) && !space.is_read_only());
            self.trace.events.push(Event { name: name.into(), identity: hash(name), lanes, memory, write_mask: 0 });
            self.end(Ending::Finished);
        }
    }

    /// Ends the invocation without its outputs. A task or a ray shader ends so too, and leaves its payload.
    pub(super) fn discard(&mut self, operands: Lanes) {
        self.finish("discard", operands, |space| matches!(space, Space::Storage | Space::Other));
    }

    /// Ends the current block, given the values of its terminator's operands. Returns the next one to run.
    pub fn leave(&mut self, operands: &[&[Option<Scalar>]]) -> Option<BlockId> {
        let (function, block) = self.here();
        self.trace.steps += 1;
        if self.trace.steps > self.setup.budget {
            self.end(Ending::Exhausted);
        }
        let terminator = &function[block].terminator;
        let next = match (terminator, operands.first().and_then(|lanes| *lanes.first()?)) {
            _ if self.trace.ending.is_some() => return None,
            (Terminator::Exit(Exit::Return, _), _) => {
                self.frames.last_mut()?.results = operands.iter().map(|&lanes| lanes.into()).collect();
                return None;
            }
            (Terminator::Exit(Exit::Kill, _), _) => {
                self.discard(operands.concat().into());
                return None;
            }
            (&Terminator::Jump(target), _) => Some(target),
            (Terminator::Switch { cases, default, .. }, Some(tested)) => {
                Some(cases.iter().find(|case| Scalar::new(tested.ty, case.0) == tested).map_or(*default, |case| case.1))
            }
            (_, tested) => tested.and_then(|tested| terminator.target(tested.bits)),
        };
        match next {
            Some(next) => self.frames.last_mut()?.block = next,
            None => self.end(Ending::Undefined),
        }
        next
    }

    /// The value of a leaf from outside the current function.
    pub fn outside(&mut self, index: usize, ty: Type) -> Lanes {
        let function = self.here().0;
        let leaf = &function.leaves[index];
        let parameter = function.parameters.iter().position(|&value| function.leaf_index(value) == Some(index));
        if let Some(argument) = parameter.and_then(|position| self.frame().arguments.get(position)) {
            return argument.clone();
        }
        match leaf.global {
            Some(Global::Variable(id)) => {
                let pointer = self.variable(id);
                self.pointer_value(pointer.identity, Some(pointer))
            }
            _ if leaf.default.len() == ty.size() && self.world.inputs.takes_defaults() => {
                leaf.default.iter().copied().map(Some).collect()
            }
            Some(Global::Constant(id)) => {
                let scalars = self.constant(id);
                self.value_of(scalars, Some(self.program.shader.globals[id].ty))
            }
            None => self.sampled(leaf.name.as_ref().map_or_else(|| hash(index), hash), ty, leaf.data),
        }
    }

    fn variable(&mut self, id: VariableId) -> Pointer {
        let variable = &self.program.shader.globals[id];
        let root = match variable.space {
            Space::PushConstant => block_root(None),
            _ if variable.binding.is_some() => block_root(variable.binding),
            _ if variable.space == Space::Function || variable.tag == 0 => hash(("own", id)),
            _ => hash(("declared", variable.tag)),
        };
        self.world.names.entry(root).or_insert_with(|| match (variable.name.as_deref(), variable.binding) {
            (Some(name), _) if !name.is_empty() => format!("`{}`", name.escape_debug()),
            (_, Some((set, binding))) => format!("binding {set}:{binding}"),
            _ => format!("%{}", variable.tag),
        });
        Pointer::new(variable.space, root, variable.ty)
    }

    /// A constant's scalars.
    fn constant(&mut self, id: ConstantId) -> Lanes {
        let constant = &self.program.shader.globals[id];
        let types = self.scalar_types(Type::OPAQUE, Some(constant.ty)).into_iter();
        match &constant.contents {
            Contents::Scalars(scalars) => scalars.iter().copied().map(Some).collect(),
            Contents::Undefined => types.map(|_| None).collect(),
            Contents::Zero => types.map(|ty| Some(Scalar { ty, bits: 0 })).collect(),
            Contents::Unknown => self.samples(hash(("specialized", constant.tag)), types),
        }
    }

    /// Seeded scalars of these types.
    pub(super) fn samples(&self, key: u64, types: impl IntoIterator<Item = Type>) -> Lanes {
        let keys = (0_u32..).map(|lane| hash((key, lane)));
        keys.zip(types).map(|(key, ty)| Some(self.blurred(key, self.world.inputs.sample(key, ty)))).collect()
    }

    /// A seeded value.
    pub(super) fn sampled(&mut self, key: u64, ty: Type, data: Option<TypeId>) -> Lanes {
        let types = self.scalar_types(ty, data);
        let scalars = self.samples(key, types);
        self.value_of(scalars, data)
    }

    /// The input that `key` names, as this run sees it each time.
    pub(super) fn blurred(&self, key: u64, scalar: Scalar) -> Scalar {
        if self.setup.nudge == 0 { scalar } else { nudged(&mut Random::keyed(&[self.setup.nudge, key]), scalar) }
    }

    /// The scalars behind a pointer, in the current life of its variable.
    pub(super) fn places(&mut self, mut pointer: Pointer) -> Vec<Place> {
        pointer.root = pointer.root.wrapping_add(self.lives.get(&pointer.root).copied().unwrap_or(0));
        let places = self.layout.places(pointer);
        self.trace.steps += places.as_ref().map_or(0, |places| places.len() / 4);
        if places.is_none() {
            self.end(Ending::Exhausted);
        }
        places.unwrap_or_default()
    }
}
