//! Noting on each load, store and call what later stages need to know of it: its sort of work, the memory that data
//! flows through, and whether its result is the same in all invocations.
//!
//! ```text
//! before   x = load u[1]
//! after    x = load_uniform u[1]        uniform, named `tint`, at byte 16
//! ```

use rustc_hash::FxHashSet;

use crate::analysis::{Access, Location, Pointers, escaping_variables};
use crate::ir::{
    Action, Builder, BuiltIn, Function, Globals, Inst, InstKind, Linkage, Memory, Qualifiers, Shader, Slot, Space,
    Type, Value, VariableId,
};

/// Vulkan's largest subgroup.
const MAX_SUBGROUP_SIZE: u32 = 128;

/// Beyond this, a float could not tell a pixel's centre from its corner.
const MAX_FRAMEBUFFER_SIZE: u32 = 1 << 23;

/// Brings the notes up to date. Instructions that only their front end understands keep theirs.
pub fn describe(shader: &mut Shader) {
    let pointers: Vec<Pointers> = shader.functions.iter().map(Pointers::of).collect();
    let escaping = shader.functions.iter().zip(&pointers).flat_map(|(it, pointers)| escaping_variables(it, pointers));
    let escaping: FxHashSet<VariableId> = escaping.collect();
    for (function, pointers) in shader.functions.iter_mut().zip(&pointers) {
        let buffers_rest = leaves_buffers_alone(function, &shader.globals, pointers);
        let mut describer = Describer {
            function,
            globals: &shader.globals,
            pointers,
            escaping: &escaping,
            buffers_rest,
            uniform: Vec::new(),
        };
        for block in describer.function.block_ids() {
            let mut insts = std::mem::take(&mut describer.function[block].insts);
            insts.iter_mut().for_each(|inst| describer.describe(inst));
            describer.function[block].insts = insts;
        }
    }
}

/// Marks what feeds `Position` or an `Invariant` output. Passes treat that code by its marks alone, so that it comes
/// out the same whatever else the shader does. Needs [`describe`]'s notes.
pub fn mark_position(shader: &mut Shader) {
    let writes_one = |inst: &Inst| matches!(inst.writes, Some(Memory::POSITION | Memory::INVARIANT));
    if !shader.functions.iter().flat_map(Function::insts).any(writes_one) {
        return;
    }
    for (parts, function) in crate::analysis::safety::partition(shader).into_iter().zip(&mut shader.functions) {
        let slots = [parts.position, parts.invariant].concat();
        for value in function.graph.reachable(function.values(&slots)) {
            function.leaf_mut(value).into_iter().for_each(|leaf| leaf.feeds_position = true);
        }
        for slot in slots {
            match slot {
                Slot::Inst(block, index, _) => function[block].insts[index as usize].feeds_position = true,
                Slot::Terminator(block, _) => function[block].feeds_position = true,
                Slot::Phi(..) => {}
            }
        }
    }
}

/// Whether a value is the same in all invocations, as far as its last few operations tell.
pub(super) fn is_uniform(function: &Function, value: Value) -> bool {
    const MAX_NODES: usize = 64;
    let mut pending = vec![value];
    for _ in 0..MAX_NODES {
        match pending.pop() {
            None => return true,
            Some(value) if function.leaf(value).is_some_and(|leaf| !leaf.uniform) => return false,
            Some(value) => pending.extend(function.graph[value].args()),
        }
    }
    false
}

/// Whether a function's only effects are stores to its own variables and outputs.
pub(super) fn leaves_buffers_alone(function: &Function, globals: &Globals, pointers: &Pointers) -> bool {
    function.insts().all(|inst| match inst.address() {
        Some(address) if !inst.removable => pointers
            .locate(function, globals, address)
            .is_some_and(|location| location.space.is_local() || location.space == Space::Output),
        _ => inst.removable || inst.kind == InstKind::Free,
    })
}

struct Describer<'a> {
    function: &'a mut Function,
    globals: &'a Globals,
    pointers: &'a Pointers,
    escaping: &'a FxHashSet<VariableId>,
    buffers_rest: bool,
    /// By value, whether it is the same in all invocations, once that has been asked.
    uniform: Vec<Option<bool>>,
}

impl Describer<'_> {
    fn describe(&mut self, inst: &mut Inst) {
        let mut is_function_of_operands =
            matches!(inst.kind, InstKind::Free | InstKind::Arithmetic | InstKind::Inspect);
        match (inst.action, inst.address().and_then(|address| self.locate(address))) {
            (Action::Load, Some((location, access))) => is_function_of_operands = self.load(inst, &location, access),
            (Action::Store, Some((location, access))) => {
                let is_output = location.space == Space::Output;
                (inst.kind, inst.name) = if is_output {
                    (InstKind::StoreOutput, "store_output".into())
                } else {
                    (InstKind::Store, "store".into())
                };
                inst.writes = self.memory(&location, &access);
                let ty = self.function.graph.ty(inst.args[0]);
                let all = (ty != Type::OPAQUE && !ty.is_matrix()).then(|| (1 << ty.lanes) - 1);
                inst.write_mask = inst.write_mask.or(all);
            }
            (Action::Call(_), _) => (inst.reads, inst.writes) = (Some(Memory::SHARED), Some(Memory::SHARED)),
            (Action::Extract | Action::Insert, _) => {
                let varies = self.function.constant_index(inst.args[inst.args.len() - 1]).is_none();
                inst.kind = if varies { InstKind::Arithmetic } else { InstKind::Free };
            }
            (Action::Foreign, _) if self.globals.foreign(inst.tag).is_none() => return,
            (Action::Foreign, _) if !inst.removable => self.foreign_effect(inst),
            _ => {}
        }
        let uniform = is_function_of_operands && inst.removable && inst.args.iter().all(|&arg| self.is_uniform(arg));
        inst.result.and_then(|result| self.function.leaf_mut(result)).into_iter().for_each(|it| it.uniform = uniform);
    }

    fn locate(&self, address: &[Value]) -> Option<(Location, Access)> {
        let location = self.pointers.locate(self.function, self.globals, address)?;
        let access = location.access(self.function, self.globals);
        Some((location, access))
    }

    /// Gives whether the result depends on the address alone.
    fn load(&mut self, inst: &mut Inst, location: &Location, access: Access) -> bool {
        let (kind, name) = match location.space {
            Space::Input => (InstKind::LoadInput, "load_input"),
            Space::Uniform | Space::PushConstant => (InstKind::LoadUniform, "load_uniform"),
            Space::Handle => (InstKind::Free, "load"),
            _ => (InstKind::Load, "load"),
        };
        (inst.kind, inst.name, inst.reads) = (kind, name.into(), self.memory(location, &access));
        let built_in = location.variable.and_then(|variable| self.globals[variable].built_in);
        let at_most = built_in.map_or([None; 4], |built_in| self.highest(built_in, location));
        let Some(result) = inst.result else { return false };
        let (is_row_major, is_matrix) =
            (access.qualifiers.contains(Qualifiers::ROW_MAJOR), self.function.graph.ty(result).is_matrix());
        let leaf = self.function.leaf_mut(result).expect("a result is a leaf");
        leaf.name = leaf.name.take().or_else(|| access.name.as_deref().map(str::to_owned));
        leaf.offset = access.offset.filter(|_| location.space == Space::Uniform && !is_row_major);
        leaf.uniform_in_workgroup = built_in == Some(BuiltIn::WorkgroupId);
        (leaf.row_major, leaf.at_most) = (is_row_major && is_matrix, at_most);
        // Whether the shader writes some other buffer must not decide the form of a position.
        let is_at_rest =
            access.qualifiers.contains(Qualifiers::READ_ONLY) || (self.buffers_rest && !leaf.feeds_position);
        (location.space.is_read_only() && kind != InstKind::LoadInput)
            || (location.space == Space::Storage && is_at_rest)
    }

    /// The bounds of what is loaded from a built-in.
    fn highest(&self, built_in: BuiltIn, location: &Location) -> [Option<u32>; 4] {
        let size =
            if let Linkage::Entry { workgroup_size, .. } = self.function.linkage { workgroup_size } else { None };
        let last = |count: Option<u32>| count?.checked_sub(1);
        let lanes = match built_in {
            BuiltIn::LocalInvocationId => [0, 1, 2, 2].map(|axis| last(size.map(|size| size[axis]))),
            BuiltIn::LocalInvocationIndex => {
                [last(size.and_then(|it| it.into_iter().try_fold(1, u32::checked_mul))); 4]
            }
            BuiltIn::SubgroupInvocationId => [last(Some(MAX_SUBGROUP_SIZE)); 4],
            BuiltIn::FragCoord => [Some(MAX_FRAMEBUFFER_SIZE), Some(MAX_FRAMEBUFFER_SIZE), None, None],
            _ => [None; 4],
        };
        match location.path[1..] {
            [] => lanes,
            [index] if let Some(lane @ 0..4) = self.function.constant_index(index) => [lanes[lane as usize]; 4],
            _ => [lanes.into_iter().try_fold(0, |most, lane| Some(lane?.max(most))); 4],
        }
    }

    /// A copy names its target first, and an atomic has one pointer.
    fn foreign_effect(&self, inst: &mut Inst) {
        let located = inst.args.iter().filter_map(|&arg| self.locate(&[arg]));
        let mut memories = located.filter_map(|(location, access)| self.memory(&location, &access));
        let Some(first) = memories.next() else { return };
        let only_reads = matches!(inst.kind, InstKind::Load | InstKind::LoadInput | InstKind::LoadUniform);
        (inst.writes, inst.reads) = ((!only_reads).then_some(first), memories.next().or(Some(first)));
    }

    /// The memory that an access reads or writes; `None` if no shader can write it.
    fn memory(&self, location: &Location, access: &Access) -> Option<Memory> {
        Some(match (location.space, location.variable) {
            (space, _) if space.is_read_only() => return None,
            (Space::Storage, _) => Memory::BUFFERS,
            (Space::Workgroup, _) => Memory::WORKGROUP,
            (Space::Output, None) => Memory::INVARIANT,
            (Space::Output, _) if access.qualifiers.contains(Qualifiers::INVARIANT) => Memory::INVARIANT,
            (Space::Output, _) if access.qualifiers.contains(Qualifiers::POSITION) => Memory::POSITION,
            (_, Some(variable)) if !self.escaping.contains(&variable) => Memory(Memory::FIRST_FREE + variable.0),
            _ => Memory::SHARED,
        })
    }

    fn is_uniform(&mut self, root: Value) -> bool {
        self.uniform.resize(self.function.graph.len(), None);
        let mut pending = smallvec::SmallVec::<[Value; 8]>::from_elem(root, 1);
        while let Some(&value) = pending.last() {
            let args = self.function.graph[value].args();
            if let Some(&unknown) = args.iter().find(|&&arg| self.uniform[usize::from(arg)].is_none()) {
                pending.push(unknown);
                continue;
            }
            let of_operands = || args.iter().all(|&arg| self.uniform[usize::from(arg)] == Some(true));
            self.uniform[usize::from(value)] =
                Some(self.function.leaf(value).map_or_else(of_operands, |leaf| leaf.uniform));
            pending.pop();
        }
        self.uniform[usize::from(root)] == Some(true)
    }
}
