//! Reading an array where it came from, and not from a local copy.
//!
//! ```text
//! before   r = rig;  x = r.joint[k]
//! after    r = rig;  x = rig.joint[k]
//! ```
//!
//! An array with a variable index cannot live in values, so its copy would fill registers or scratch memory. The copy
//! may be made whole, member by member or in a loop, from memory that no shader writes. Promotion then drops it.

use rustc_hash::FxHashMap;

use super::Ownership;
use super::known_memory::has_unknown_effect;
use crate::analysis::{Path, Pointers, escaping_variables, variable_of};
use crate::ir::{
    Action, BlockId, Cfg, Definition, Editor, Function, Globals, Inst, Memory, Qualifiers, Space, Type, TypeId, Value,
    VariableId,
};

/// How many instructions are followed for one variable's stores, which keeps the time linear.
const MAX_STEPS: usize = 1 << 14;

/// A store, and where it stands.
struct Store<'a> {
    block: BlockId,
    index: usize,
    inst: &'a Inst,
}

/// Gives whether any load was redirected.
pub fn propagate_copies(function: &mut Function, globals: &mut Globals, ownership: &Ownership) -> bool {
    let is_local =
        |&variable: &VariableId| globals[variable].initializer.is_none() && ownership.is_alone_with(variable, globals);
    let (mut stores, mut loads) = (FxHashMap::<VariableId, Vec<Store<'_>>>::default(), Vec::new());
    for (block, code) in function.numbered_blocks() {
        for (index, inst) in code.insts.iter().enumerate() {
            let Some(variable) = inst.address().and_then(|it| variable_of(function, it[0])).filter(is_local) else {
                continue;
            };
            match inst.action {
                Action::Store => stores.entry(variable).or_default().push(Store { block, index, inst }),
                Action::Load => loads.push((variable, block, index)),
                _ => {}
            }
        }
    }
    if loads.is_empty() {
        return false;
    }
    let (pointers, cfg, definitions) = (Pointers::of(function), Cfg::of(function), function.definitions());
    let mut escaping = escaping_variables(function, &pointers);
    let addressed = function.insts().filter(|inst| inst.action == Action::Address);
    escaping.extend(addressed.filter_map(|inst| variable_of(function, inst.args[0])));
    let first_write = first_buffer_write(function, &cfg);
    let mut tracer = Tracer { function, globals, pointers, definitions, steps: 0 };
    let (mut sources, mut redirected) = (FxHashMap::<Path, Option<Path>>::default(), Vec::new());
    // A load at a fixed place is left to promotion.
    loads.retain(|&(variable, block, index)| {
        let mut indices = function[block].insts[index].args[1..].iter();
        !escaping.contains(&variable) && indices.any(|&index| function.constant_index(index).is_none())
    });
    for (variable, block, index) in loads {
        let (address, stores) = (&function[block].insts[index].args, stores.get(&variable).map_or(&[][..], |it| it));
        let fixed = 1 + address[1..].iter().take_while(|&&index| function.constant_index(index).is_some()).count();
        let Some(source) =
            sources.entry(address[..fixed].into()).or_insert_with(|| tracer.source(&address[..fixed], stores))
        else {
            continue;
        };
        // An index of the source must still have the value that it had when each part of the copy was made.
        let comes_first = |store: &Store<'_>| {
            let is_above = if store.block == block { store.index < index } else { cfg.dominates(store.block, block) };
            is_above && store.inst.args[2..].iter().all(|&index| function.constant_index(index).is_some())
        };
        let is_fixed = source[1..].iter().all(|&index| function.constant_index(index).is_some());
        let new: Vec<Value> = source.iter().chain(&address[fixed..]).copied().collect();
        // Whether the shader writes some buffer must not decide the form of a position.
        let is_in_time = || (block, index) < first_write && !function[block].insts[index].feeds_position;
        let is_buffer = tracer.pointers.locate(function, globals, &new).is_none_or(|it| it.space == Space::Storage);
        if (is_fixed || (stores.len() <= MAX_STEPS && stores.iter().all(comes_first)))
            && (!is_buffer || is_in_time())
            && tracer.is_same_read(address, &new, fixed)
        {
            redirected.push((block, index, new));
        }
    }
    let mut editor = Editor::new(function, globals);
    for (block, index, address) in redirected {
        editor.function[block].insts[index].args = address;
        editor.touch();
    }
    editor.finish()
}

/// The first point that can follow a write to a buffer. A `readonly` one may be bound to the same bytes.
fn first_buffer_write(function: &Function, cfg: &Cfg) -> (BlockId, usize) {
    let writes = |inst: &Inst| inst.writes == Some(Memory::BUFFERS) || has_unknown_effect(inst);
    let first = function.numbered_blocks().find_map(|(id, block)| Some((id, block.insts.iter().position(writes)?)));
    first.map_or((BlockId(u32::MAX), 0), |at| cfg.loops_around(at.0).last().map_or(at, |header| (header, 0)))
}

struct Tracer<'a> {
    function: &'a Function,
    globals: &'a Globals,
    pointers: Pointers,
    definitions: Vec<Definition>,
    steps: usize,
}

impl<'a> Tracer<'a> {
    /// The one address of which every store to `part` writes a copy.
    fn source(&mut self, part: &[Value], stores: &[Store<'_>]) -> Option<Path> {
        let (mut found, function) = (None, self.function);
        self.steps = 0;
        for store in stores {
            let (value, target) = (store.inst.args[0], &store.inst.args[1..]);
            let differs = |(a, b): (&Value, &Value)| {
                a != b && function.constant_index(*a).and(function.constant_index(*b)).is_some()
            };
            if part.iter().zip(target).any(differs) {
                continue;
            }
            let source = match (part.strip_prefix(target), target.strip_prefix(part)) {
                (Some(inner), _) => self.origin(value, inner)?,
                (_, Some(inner)) => self.origin(value, &[])?.strip_suffix(inner).filter(|it| !it.is_empty())?.into(),
                _ => return None,
            };
            (*found.get_or_insert_with(|| source.clone()) == source).then_some(())?;
        }
        found
    }

    fn maker(&self, value: Value) -> Option<&'a Inst> {
        let Definition::Inst(block, index) = self.definitions[self.function.leaf_index(value)?] else { return None };
        Some(&self.function[block].insts[index as usize])
            .filter(|_| self.function.leaf(value).is_some_and(|it| !it.decorated))
    }

    /// The address from which the part `inner` of a value was loaded.
    fn origin(&mut self, mut value: Value, inner: &[Value]) -> Option<Path> {
        let mut inner: Path = inner.into();
        loop {
            self.steps = Some(self.steps + 1).filter(|&steps| steps <= MAX_STEPS)?;
            let maker = self.maker(value)?;
            match maker.action {
                Action::Load if maker.tag == 0 && self.is_read_only(&maker.args) => {
                    return Some(maker.args.iter().chain(&inner).copied().collect());
                }
                Action::Copy => value = maker.args[0],
                Action::Extract => {
                    inner.insert_from_slice(0, &maker.args[1..]);
                    value = maker.args[0];
                }
                Action::Construct if inner.is_empty() => return self.common_origin(&maker.args),
                Action::Construct => value = *maker.args.get(self.function.constant_index(inner.remove(0))? as usize)?,
                _ => return None,
            }
        }
    }

    /// The address of the aggregate whose parts these are, in order.
    fn common_origin(&mut self, parts: &[Value]) -> Option<Path> {
        let mut common = None;
        for (&part, index) in parts.iter().zip(0..) {
            let mut origin = self.origin(part, &[])?;
            origin.pop().filter(|&last| self.function.constant_index(last) == Some(index))?;
            (*common.get_or_insert_with(|| origin.clone()) == origin).then_some(())?;
        }
        common
    }

    fn is_read_only(&self, address: &[Value]) -> bool {
        self.pointers.locate(self.function, self.globals, address).is_some_and(|location| match location.space {
            Space::Uniform | Space::PushConstant => true,
            Space::Storage => location.access(self.function, self.globals).qualifiers.contains(Qualifiers::READ_ONLY),
            _ => false,
        })
    }

    fn type_at(&self, address: &[Value]) -> Option<TypeId> {
        let location = self.pointers.locate(self.function, self.globals, address)?;
        let indices = location.path[1..].iter().map(|&index| self.function.constant_index(index));
        self.globals.types.walk(location.root_type?, indices)
    }

    /// Whether the source has the shape of its copy, all the way from the first variable index, and holds numbers there.
    /// An array of descriptors is no source, as its index would have to be uniform.
    fn is_same_read(&self, old: &[Value], new: &[Value], fixed: usize) -> bool {
        let (types, indices) = (&self.globals.types, old.len() - fixed);
        let pair =
            |unused: usize| self.type_at(&old[..old.len() - unused]).zip(self.type_at(&new[..new.len() - unused]));
        let has_same_parts = |(a, b): (TypeId, TypeId)| {
            types.part_count(a) <= types.part_count(b)
                && std::mem::discriminant(&types[a]) == std::mem::discriminant(&types[b])
        };
        new.len() - indices > 1
            && (1..=indices).all(|unused| pair(unused).is_some_and(has_same_parts))
            && pair(0).is_some_and(|(a, b)| a == b && types.numeric(a) != Type::OPAQUE)
    }
}
