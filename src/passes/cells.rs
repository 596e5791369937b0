//! Finding the parts of variables that can live in values.
//!
//! Each variable is a tree of the members and elements that the function names. A *cell* is a leaf of that tree that
//! holds a scalar, a vector, a matrix or an image. Each part is judged alone, so `s.list[i]` does not keep `s.matrix`
//! in memory, and a position does not depend on what else its structure holds.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::ownership::Ownership;
use crate::analysis::variable_of;
use crate::ir::{Action, DataType, Function, Globals, Inst, Qualifiers, Space, TypeId, Value, VariableId};

/// A load of a whole aggregate becomes an instruction for each part, so a larger one reads memory.
const MAX_PARTS: usize = 160;

/// An index into [`Cells::parts`].
pub type PartId = usize;

/// A variable, or a member or an element of one.
pub struct Part {
    pub variable: VariableId,
    pub ty: TypeId,
    /// The part that holds it, and its index there.
    pub parent: Option<(PartId, u32)>,
    pub children: SmallVec<[PartId; 4]>,
    /// It may be written in a way that values cannot follow; for its holder, `holds_clobbered` says so.
    clobbered: bool,
    holds_clobbered: bool,
    /// Something reads it from memory, so its stores must stay.
    kept: bool,
    holds_kept: bool,
    /// Its value is needed: it is loaded, or it is an output that is written.
    is_wanted: bool,
    /// It is an output that the function writes.
    pub is_written_output: bool,
}

/// What a load or a store touches.
pub struct Touched<'a> {
    pub part: PartId,
    /// The indices that go on into it: a column and a lane of a cell, or whatever follows a variable index.
    pub rest: &'a [Value],
    /// Whether values can stand for that.
    pub is_exact: bool,
}

/// The parts of the variables that a function owns.
#[derive(Default)]
pub struct Cells {
    pub parts: Vec<Part>,
    /// By variable, its whole; `None` if it is not the function's own.
    roots: FxHashMap<VariableId, Option<PartId>>,
    children: FxHashMap<(PartId, u32), PartId>,
}

impl Cells {
    pub fn find(function: &Function, globals: &Globals, ownership: &Ownership) -> Self {
        let mut cells = Self::default();
        let (mut loaded, mut stored_outputs) = (Vec::new(), Vec::new());
        // A part that feeds a position must be promoted whether or not other code indexes its array.
        let follows_indexed_arrays = globals.has_position();
        for inst in function.insts() {
            let address = inst.address().unwrap_or_default();
            for &passed in &inst.args[..inst.args.len() - address.len()] {
                cells.escape(function, globals, ownership, passed);
            }
            let Some(root) = address.first().and_then(|&root| cells.root(function, globals, ownership, root)) else {
                continue;
            };
            let whole = (root, cells.parts[root].ty);
            let touched =
                descend(function, globals, whole, &address[1..], |part, index, ty| cells.child(part, index, ty));
            let part = &mut cells.parts[touched.part];
            let is_output = globals[part.variable].space == Space::Output;
            match inst.action {
                Action::Load if touched.is_exact => loaded.push(touched.part),
                Action::Load => (part.kept, part.clobbered) = (true, part.clobbered || !follows_indexed_arrays),
                Action::Store if touched.is_exact => stored_outputs.extend(is_output.then_some(touched.part)),
                Action::Store => (part.kept, part.clobbered) = (part.kept || is_output, true),
                Action::Address => (part.kept, part.clobbered) = (true, true),
                _ => {}
            }
        }
        let merged = function.blocks.iter().flat_map(|block| &block.phis).flat_map(|phi| &phi.incoming);
        let returned = function.blocks.iter().flat_map(|block| block.terminator.args());
        merged.map(|edge| &edge.1).chain(returned).for_each(|&value| cells.escape(function, globals, ownership, value));
        cells.share(globals, ownership);
        cells.spread();
        for part in stored_outputs {
            if !cells.want(part, globals, true) {
                (cells.parts[part].kept, cells.parts[part].clobbered) = (true, true);
            }
        }
        cells.spread();
        for part in loaded {
            cells.parts[part].kept |= !cells.want(part, globals, false);
        }
        cells.spread();
        cells
    }

    fn root(
        &mut self,
        function: &Function,
        globals: &Globals,
        ownership: &Ownership,
        pointer: Value,
    ) -> Option<PartId> {
        let id = variable_of(function, pointer)?;
        if let Some(&known) = self.roots.get(&id) {
            return known;
        }
        let variable = &globals[id];
        let is_volatile = (variable.qualifiers | globals.types.qualifiers(variable.ty)).contains(Qualifiers::VOLATILE);
        let root = (ownership.owns(variable) && !is_volatile).then(|| self.add(id, variable.ty, None));
        self.roots.insert(id, root);
        root
    }

    fn add(&mut self, variable: VariableId, ty: TypeId, parent: Option<(PartId, u32)>) -> PartId {
        let inherited = |flag: fn(&Part) -> bool| parent.is_some_and(|(parent, _)| flag(&self.parts[parent]));
        let (clobbered, kept) = (inherited(|part| part.clobbered), inherited(|part| part.kept));
        self.parts.push(Part {
            variable,
            ty,
            parent,
            children: SmallVec::new(),
            clobbered,
            holds_clobbered: false,
            kept,
            holds_kept: false,
            is_wanted: false,
            is_written_output: false,
        });
        self.parts.len() - 1
    }

    fn child(&mut self, parent: PartId, index: u32, ty: TypeId) -> PartId {
        if let Some(&known) = self.children.get(&(parent, index)) {
            return known;
        }
        let child = self.add(self.parts[parent].variable, ty, Some((parent, index)));
        self.parts[parent].children.push(child);
        self.children.insert((parent, index), child);
        child
    }

    /// The part with this index, of an aggregate that is promoted whole.
    pub fn known_child(&self, parent: PartId, index: u32) -> PartId {
        self.children[&(parent, index)]
    }

    fn escape(&mut self, function: &Function, globals: &Globals, ownership: &Ownership, value: Value) {
        if let Some(root) = self.root(function, globals, ownership, value) {
            (self.parts[root].kept, self.parts[root].clobbered) = (true, true);
        }
    }

    /// Takes note of what called functions use.
    fn share(&mut self, globals: &Globals, ownership: &Ownership) {
        for shared in &ownership.shared {
            let Some(&Some(mut part)) = self.roots.get(&shared.variable) else { continue };
            for &index in &shared.path {
                let Some(ty) = part_type(globals, self.parts[part].ty, Some(index)) else { break };
                part = self.child(part, index, ty);
            }
            self.parts[part].kept = true;
            self.parts[part].clobbered |= shared.is_written;
        }
    }

    /// Hands the flags down to each part's parts, and up to its holders. A part comes after its holder.
    fn spread(&mut self) {
        for id in 0..self.parts.len() {
            if let Some((parent, _)) = self.parts[id].parent {
                self.parts[id].clobbered |= self.parts[parent].clobbered;
                self.parts[id].kept |= self.parts[parent].kept;
            }
        }
        for id in (0..self.parts.len()).rev() {
            let part = &self.parts[id];
            let (clobbered, kept) = (part.clobbered || part.holds_clobbered, part.kept || part.holds_kept);
            if let Some((parent, _)) = part.parent {
                self.parts[parent].holds_clobbered |= clobbered;
                self.parts[parent].holds_kept |= kept;
            }
        }
    }

    /// Gives a part all its cells, if values can stand for it.
    fn want(&mut self, part: PartId, globals: &Globals, is_written_output: bool) -> bool {
        let Part { ty, clobbered, holds_clobbered, is_wanted, .. } = self.parts[part];
        if is_wanted && (!is_written_output || self.parts[part].is_written_output) {
            return true;
        }
        let mut room = MAX_PARTS;
        if clobbered || holds_clobbered || !fits(globals, ty, &mut room) {
            return false;
        }
        let mut pending = vec![part];
        while let Some(part) = pending.pop() {
            let ty = self.parts[part].ty;
            self.parts[part].is_wanted = true;
            self.parts[part].is_written_output |= is_written_output;
            let parts = (0..).map_while(|index| Some((index, part_type(globals, ty, Some(index))?)));
            pending.extend(parts.map(|(index, ty)| self.child(part, index, ty)));
        }
        true
    }

    /// What a load, a store or a declaration touches, if its variable is the function's own.
    pub fn touched<'a>(&self, function: &Function, globals: &Globals, inst: &'a Inst) -> Option<Touched<'a>> {
        let address = inst.address().filter(|_| inst.action != Action::Address)?;
        let root = (*self.roots.get(&variable_of(function, address[0])?)?)?;
        let child = |part: PartId, index: u32, _| self.children[&(part, index)];
        Some(descend(function, globals, (root, self.parts[root].ty), &address[1..], child))
    }

    /// Whether values stand for a part.
    pub fn is_promoted(&self, part: PartId) -> bool {
        let part = &self.parts[part];
        part.is_wanted && !part.clobbered && !part.holds_clobbered
    }

    /// Whether a store to a part must still be made.
    pub fn is_in_memory(&self, part: PartId) -> bool {
        self.parts[part].kept || self.parts[part].holds_kept
    }

    /// The promoted cells of a part.
    pub fn cells_of(&self, part: PartId, globals: &Globals) -> SmallVec<[PartId; 4]> {
        let (mut cells, mut pending) = (SmallVec::new(), SmallVec::<[PartId; 4]>::from_elem(part, 1));
        while let Some(part) = pending.pop() {
            pending.extend(self.parts[part].children.iter().rev().copied());
            cells.extend((self.is_promoted(part) && !globals.types.is_aggregate(self.parts[part].ty)).then_some(part));
        }
        cells
    }

    /// The indices that lead to a part from its holder `from`, or from its variable.
    pub fn path(&self, part: PartId, from: Option<PartId>) -> Vec<u32> {
        let holder = |&(part, _): &(PartId, u32)| self.parts[part].parent.filter(|_| Some(part) != from);
        let mut path: Vec<u32> = std::iter::successors(Some((part, 0)), holder).skip(1).map(|step| step.1).collect();
        path.reverse();
        path
    }

    /// Each variable that is the function's own, as a whole.
    pub fn wholes(&self) -> impl Iterator<Item = PartId> {
        (0..self.parts.len()).filter(|&part| self.parts[part].parent.is_none())
    }
}

/// The type of a member or an element that exists.
fn part_type(globals: &Globals, whole: TypeId, index: Option<u32>) -> Option<TypeId> {
    let exists = globals.types.is_aggregate(whole) && index? < globals.types.part_count(whole)?;
    globals.types.part(whole, index).filter(|_| exists)
}

/// Whether a type is made of cells alone, and has no more parts than there is `room` for.
fn fits(globals: &Globals, ty: TypeId, room: &mut usize) -> bool {
    let Some(rest) = room.checked_sub(1) else { return false };
    *room = rest;
    match (&globals.types[ty], globals.types.part_count(ty)) {
        (DataType::Number { .. } | DataType::Handle, _) => true,
        (_, Some(count @ 1..)) => {
            (0..count).all(|at| part_type(globals, ty, Some(at)).is_some_and(|it| fits(globals, it, room)))
        }
        _ => false,
    }
}

/// Follows the constant indices that lead to members and elements.
fn descend<'a>(
    function: &Function,
    globals: &Globals,
    (mut part, mut ty): (PartId, TypeId),
    mut rest: &'a [Value],
    mut child: impl FnMut(PartId, u32, TypeId) -> PartId,
) -> Touched<'a> {
    while let Some(index) = rest.first().and_then(|&index| function.constant_index(index))
        && let Some(inner) = part_type(globals, ty, Some(index))
    {
        (part, ty, rest) = (child(part, index, inner), inner, &rest[1..]);
    }
    // Of a cell, only a vector's lane may be chosen by a variable.
    let is_exact = rest.iter().all(|&index| {
        let (numeric, count) = (globals.types.numeric(ty), globals.types.part_count(ty));
        let fits = match function.graph[index].constant() {
            Some(index) => Some(index.bits) < count.map(u64::from),
            None => !numeric.is_matrix() && rest.len() == 1,
        };
        let inner = globals.types.part(ty, None).filter(|_| fits && !globals.types.is_aggregate(ty));
        inner.map(|inner| ty = inner).is_some()
    });
    Touched { part, rest, is_exact }
}
