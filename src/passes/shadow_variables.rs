//! Giving a variable a twin for the loads that no unknown write can reach.
//!
//! ```text
//! before   a[0] = x;              y = a[0];  a[i] = z;  w = a[0]
//! after    a[0] = x;  b[0] = x;   y = b[0];  a[i] = z;  w = a[0]
//! ```
//!
//! Promotion leaves a part in memory if an indexed store or a call may write it anywhere in the function. It can promote
//! the twin. So the form of a position does not depend on what other code does with its variables before or after.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::known_memory::has_unknown_effect;
use super::ownership::Ownership;
use crate::analysis::{Path, Pointers, Ranges, variable_of};
use crate::ir::{Action, BlockId, Editor, Function, Globals, Inst, InstKind, Qualifiers, Scalar, Value, VariableId};

/// The most blocks and accesses that are visited, over all loaded parts.
const MAX_WORK: usize = 1 << 22;

/// An instruction that touches a variable, by its block and its place there.
type Site = (BlockId, usize);

/// What an instruction does to a part of a variable.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Access {
    Loads,
    /// It gives all of the part a value that promotion can follow.
    Sets,
    MayWrite,
}

/// Gives whether any load was redirected.
pub fn shadow_variables(function: &mut Function, globals: &mut Globals, ownership: &Ownership) -> bool {
    let pointers = Pointers::of(function);
    let mut finder = Finder { function, ownership, pointers: &pointers, ranges: Ranges::new(function), work: 0 };
    let mut found = Vec::new();
    for (variable, sites) in sites_by_variable(function, globals, ownership, &pointers) {
        let loads = finder.safe_loads(variable, &sites).unwrap_or_default();
        found.extend((!loads.is_empty()).then_some((variable, sites, loads)));
    }
    let mut editor = Editor::new(function, globals);
    let (mut start, mut repeats) = (Vec::new(), FxHashMap::<Site, Vec<Inst>>::default());
    for (variable, sites, loads) in found {
        let Some(twin) = editor.temporary(editor.globals[variable].ty) else { continue };
        start.push(Inst::new(Action::Declare, vec![twin], None, Default::default()));
        let first = editor.globals[variable].initializer.map(|constant| editor.constant(constant));
        start.extend(first.map(|value| Inst::store(value, &[twin], Default::default())));
        for site @ (block, index) in sites {
            let inst = &editor.function[block].insts[index];
            if inst.action == Action::Store && fixed_address(editor.function, inst, variable).is_some() {
                let address: Vec<Value> = [twin].into_iter().chain(inst.args[2..].iter().copied()).collect();
                repeats.entry(site).or_default().push(Inst::store(inst.args[0], &address, inst.line));
            }
        }
        loads.into_iter().for_each(|(block, index)| editor.function[block].insts[index].args[0] = twin);
        editor.touch();
    }
    for block in editor.function.block_ids().filter(|_| !repeats.is_empty()).collect::<Vec<_>>() {
        let insts = std::mem::take(&mut editor.function[block].insts).into_iter().enumerate();
        let with_repeats = |(index, inst)| repeats.remove(&(block, index)).into_iter().flatten().chain([inst]);
        editor.function[block].insts = insts.flat_map(with_repeats).collect();
    }
    editor.function.blocks[0].insts.splice(0..0, start);
    editor.finish()
}

/// For each of the function's own variables, the instructions that may touch it, in order.
fn sites_by_variable(
    function: &Function,
    globals: &Globals,
    ownership: &Ownership,
    pointers: &Pointers,
) -> IndexMap<VariableId, Vec<Site>, FxBuildHasher> {
    let root = |value: Value| variable_of(function, pointers.path(&[value])[0]);
    let mut sites: IndexMap<VariableId, Vec<Site>, FxBuildHasher> = IndexMap::default();
    let mut lost = Vec::new();
    for (id, block) in function.numbered_blocks() {
        lost.extend(block.phis.iter().flat_map(|phi| &phi.incoming).filter_map(|edge| root(edge.1)));
        for (index, inst) in block.insts.iter().enumerate().filter(|(_, inst)| inst.action != Action::Address) {
            // A pointer that is stored, copied or selected may be written through anywhere.
            let passed = inst.args[..inst.args.len() - inst.address().map_or(0, <[Value]>::len)].iter();
            let is_only_used = has_unknown_effect(inst) || inst.kind == InstKind::Inspect;
            lost.extend(passed.filter_map(|&arg| root(arg)).filter(|_| !is_only_used));
            let written = ownership.shared.iter().filter(|part| part.is_written && has_unknown_effect(inst));
            for variable in inst.args.iter().filter_map(|&arg| root(arg)).chain(written.map(|part| part.variable)) {
                let known = sites.entry(variable).or_default();
                known.extend((known.last() != Some(&(id, index))).then_some((id, index)));
            }
        }
    }
    lost.into_iter().for_each(|variable| _ = sites.swap_remove(&variable));
    sites.retain(|&id, _| {
        let qualifiers = globals[id].qualifiers | globals.types.qualifiers(globals[id].ty);
        globals[id].space.is_local() && ownership.owns(&globals[id]) && !qualifiers.contains(Qualifiers::VOLATILE)
    });
    sites
}

/// The indices of a load or a store that names a variable itself, if they are all constant.
fn fixed_address<'a>(function: &Function, inst: &'a Inst, variable: VariableId) -> Option<&'a [Value]> {
    let (&root, indices) = inst.address()?.split_first()?;
    let is_fixed = indices.iter().all(|&index| function.constant_index(index).is_some());
    (is_fixed && variable_of(function, root) == Some(variable)).then_some(indices)
}

struct Finder<'a> {
    function: &'a Function,
    ownership: &'a Ownership,
    pointers: &'a Pointers,
    ranges: Ranges<'a>,
    work: usize,
}

impl Finder<'_> {
    /// The loads of fixed parts that read only what fixed stores wrote. `None` if they are not worth a twin.
    fn safe_loads(&mut self, variable: VariableId, sites: &[Site]) -> Option<Vec<Site>> {
        let function = self.function;
        let insts = || sites.iter().map(|&(block, index)| &function[block].insts[index]);
        insts().find(|inst| inst.action != Action::Load && fixed_address(function, inst, variable).is_none())?;
        let loaded = insts().filter(|inst| inst.action == Action::Load);
        let parts: indexmap::IndexSet<&[Value]> =
            loaded.filter_map(|it| fixed_address(function, it, variable)).collect();
        let mut safe = Vec::new();
        for part in parts {
            self.work = Some(self.work + sites.len() + function.blocks.len()).filter(|&work| work <= MAX_WORK)?;
            let mut accesses = vec![Vec::new(); function.blocks.len()];
            for (&(block, index), inst) in sites.iter().zip(insts()) {
                accesses[block.index()].extend(self.access(inst, variable, part).map(|access| (index, access)));
            }
            let is_spoiled = spoiled_on_entry(function, &accesses);
            for (block, (accesses, mut is_spoiled)) in function.block_ids().zip(accesses.iter().zip(is_spoiled)) {
                for &(index, access) in accesses {
                    match access {
                        Access::Loads => safe.extend((!is_spoiled).then_some((block, index))),
                        _ => is_spoiled = access == Access::MayWrite,
                    }
                }
            }
        }
        Some(safe)
    }

    fn access(&mut self, inst: &Inst, variable: VariableId, part: &[Value]) -> Option<Access> {
        let function = self.function;
        let number = |&index: &Value| function.constant_index(index);
        match (inst.action, fixed_address(function, inst, variable)) {
            (Action::Load, fixed) => (fixed == Some(part)).then_some(Access::Loads),
            (_, Some(fixed)) => {
                part.get(..fixed.len())?.iter().map(number).eq(fixed.iter().map(number)).then_some(Access::Sets)
            }
            (Action::Store, None) => {
                let path: Path = self.pointers.path(&inst.args[1..]);
                let may_be = |(&index, wanted): (&Value, &Value)| {
                    let wanted = number(wanted).map(|it| Scalar::new(function.graph[index].ty, it.into()));
                    wanted.is_none_or(|wanted| self.ranges.of(index).allows(wanted))
                };
                path[1..].iter().zip(part).all(may_be).then_some(Access::MayWrite)
            }
            _ => {
                let is_passed = |&arg: &Value| variable_of(function, self.pointers.path(&[arg])[0]) == Some(variable);
                let mut written = self.ownership.shared.iter().filter(|it| it.is_written && it.variable == variable);
                let overlaps = |path: &[u32]| path.iter().zip(part).all(|(&index, own)| number(own) == Some(index));
                (inst.args.iter().any(is_passed) || written.any(|it| overlaps(&it.path))).then_some(Access::MayWrite)
            }
        }
    }
}

/// By block, whether an unknown write can be the last one before it.
fn spoiled_on_entry(function: &Function, accesses: &[Vec<(usize, Access)>]) -> Vec<bool> {
    let last_write = |block: BlockId| accesses[block.index()].iter().map(|it| it.1).rfind(|&it| it != Access::Loads);
    let mut is_spoiled = vec![false; accesses.len()];
    let mut pending: Vec<BlockId> =
        function.block_ids().filter(|&it| last_write(it) == Some(Access::MayWrite)).collect();
    while let Some(block) = pending.pop() {
        for next in function[block].terminator.successors() {
            if !std::mem::replace(&mut is_spoiled[next.index()], true) && last_write(next).is_none() {
                pending.push(next);
            }
        }
    }
    is_spoiled
}
