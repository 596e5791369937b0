//! Looking through copies, and through structures and arrays that are only taken apart.
//!
//! ```text
//! before   s = construct(a, b);  t = copy s;  x = extract t, 1        l = load lights[i];  y = extract l, 2
//! after    x = b                                                      y = load lights[i][2]
//! ```
//!
//! A phi whose operands are all the same goes too. Vectors and matrices are left to the graph, which does the same
//! for them.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::ir::{Action, Builder, Contents, Editor, Function, Global, Globals, Inst, LineId, Phi, Type, TypeId, Value};

/// How many inserts an extract looks through, so that long chains take linear time.
const MAX_STEPS: usize = 256;

type Path = SmallVec<[u32; 4]>;

pub fn forward_aggregates(function: &mut Function, globals: &mut Globals) -> bool {
    let editor = Editor::new(function, globals);
    let mut forwarder = Forwarder { editor, makers: FxHashMap::default(), narrowed: FxHashMap::default() };
    for block in forwarder.editor.function.block_ids() {
        let (phis, mut insts) = {
            let block = &mut forwarder.editor.function[block];
            (std::mem::take(&mut block.phis), std::mem::take(&mut block.insts))
        };
        phis.iter().for_each(|phi| forward_phi(&mut forwarder.editor, phi));
        insts.iter_mut().for_each(|inst| forwarder.forward(inst));
        (forwarder.editor.function[block].phis, forwarder.editor.function[block].insts) = (phis, insts);
    }
    let Forwarder { editor, mut narrowed, .. } = forwarder;
    for block in editor.function.blocks.iter_mut().filter(|_| !narrowed.is_empty()).collect::<Vec<_>>() {
        for inst in std::mem::take(&mut block.insts) {
            block.insts.extend(inst.result.and_then(|result| narrowed.remove(&result)).into_iter().flatten());
            block.insts.push(inst);
        }
    }
    editor.finish()
}

/// Replaces a phi that has only one value to choose from.
pub(super) fn forward_phi(editor: &mut Editor<'_>, phi: &Phi) {
    let mut values = phi.incoming.iter().map(|edge| editor.replacement(edge.1)).filter(|&value| value != phi.result);
    let only = values.next().filter(|&first| values.all(|other| other == first));
    if let Some(value) = only.filter(|_| editor.is_replaceable(phi.result)) {
        editor.replace(phi.result, value);
    }
}

struct Forwarder<'a> {
    editor: Editor<'a>,
    /// The instructions that give aggregates, by result.
    makers: FxHashMap<Value, Inst>,
    /// For a load of an aggregate, the loads of its parts that are to stand beside it.
    narrowed: FxHashMap<Value, Vec<Inst>>,
}

impl Forwarder<'_> {
    fn forward(&mut self, inst: &mut Inst) {
        let Some(result) = inst.result.filter(|&result| self.editor.is_replaceable(result)) else { return };
        let is_aggregate = self.editor.function.graph.ty(result) == Type::OPAQUE;
        let same = match inst.action {
            // An alignment holds for the whole, and not for a part.
            Action::Load if is_aggregate && inst.tag == 0 => None,
            Action::Copy | Action::Extract | Action::Insert | Action::Construct => {
                self.editor.resolve_args(inst);
                self.simplify(inst, result)
            }
            _ => return,
        };
        match same {
            Some(same) => self.editor.replace(result, same),
            None if is_aggregate => _ = self.makers.insert(result, inst.clone()),
            None => {}
        }
    }

    fn simplify(&mut self, inst: &mut Inst, result: Value) -> Option<Value> {
        let (ty, first) = (self.editor.data_type(result), *inst.args.first()?);
        let is_number = self.editor.function.graph.ty(result) != Type::OPAQUE;
        match inst.action {
            Action::Copy => (is_number || self.editor.data_type(first) == ty).then_some(first),
            Action::Extract => self.extract(inst, ty),
            Action::Insert if is_number => {
                let path = self.path(&inst.args[2..]).filter(|path| self.is_inside(inst.args[1], path))?;
                Some(self.editor.function.graph.with_part(inst.args[1], &path, first))
            }
            Action::Construct => self.constant(&inst.args, ty),
            _ => None,
        }
    }

    fn path(&self, indices: &[Value]) -> Option<Path> {
        indices.iter().map(|&index| self.editor.function.constant_index(index)).collect()
    }

    /// Whether a vector or a matrix has the part that `path` leads to. A lane's index may have been a variable.
    fn is_inside(&self, whole: Value, path: &[u32]) -> bool {
        path.first().is_none_or(|&index| index < self.editor.function.graph.part_count(whole))
    }

    /// Moves an extract as near to the source of its part as it can, and gives the part if it gets there.
    fn extract(&mut self, inst: &mut Inst, ty: TypeId) -> Option<Value> {
        let (mut whole, mut path) = (inst.args[0], self.path(&inst.args[1..])?);
        for _ in 0..MAX_STEPS {
            if path.is_empty() || self.editor.function.graph.ty(whole) != Type::OPAQUE {
                return self.is_inside(whole, &path).then(|| self.editor.function.graph.part(whole, &path));
            }
            if let Some(part) = self.part_of_constant(whole, &path, ty) {
                return Some(part);
            }
            let Some(maker) = self.makers.get(&whole) else { break };
            match maker.action {
                Action::Construct => whole = *maker.args.get(path.remove(0) as usize)?,
                Action::Insert => match self.path(&maker.args[2..])? {
                    at if path.starts_with(&at) => (whole, path) = (maker.args[0], path[at.len()..].into()),
                    at if !at.starts_with(&path) => whole = maker.args[1],
                    _ => break,
                },
                Action::Extract => {
                    path.insert_from_slice(0, &self.path(&maker.args[1..])?);
                    whole = maker.args[0];
                }
                Action::Copy if !self.editor.globals.types.is_aggregate(ty) => whole = maker.args[0],
                Action::Load => {
                    let (address, line) = (maker.args.clone(), maker.line);
                    return Some(self.narrow(whole, address, &path, line));
                }
                _ => break,
            }
        }
        if whole != inst.args[0] {
            inst.args = [whole].into_iter().chain(path.iter().map(|&index| self.editor.index(index))).collect();
            self.editor.touch();
        }
        None
    }

    /// A load of one part, where `whole` was loaded. It stops at a vector, as drivers load those whole.
    fn narrow(&mut self, whole: Value, mut address: Vec<Value>, mut path: &[u32], line: LineId) -> Value {
        let mut ty = self.editor.data_type(whole);
        while let Some(&index) = path.first().filter(|_| self.editor.globals.types.is_aggregate(ty)) {
            ty = self.editor.globals.types.part(ty, Some(index)).expect("the reader has checked the path");
            address.push(self.editor.index(index));
            path = &path[1..];
        }
        let beside = self.narrowed.entry(whole).or_default();
        let part = self.editor.emit(beside, Action::Load, address, ty, line);
        let graph = &mut self.editor.function.graph;
        graph.part(part, path)
    }

    fn part_of_constant(&mut self, whole: Value, path: &[u32], ty: TypeId) -> Option<Value> {
        let Global::Constant(id) = self.editor.function.leaf(whole)?.global? else { return None };
        let (constant, types) = (&self.editor.globals[id], &self.editor.globals.types);
        let contents = match &constant.contents {
            Contents::Unknown => return None,
            Contents::Scalars(scalars) => {
                let (start, _) = path.iter().try_fold((0, constant.ty), |(start, ty), &index| {
                    Some((start + types.scalars_before(ty, index)? as usize, types.part(ty, Some(index))?))
                })?;
                Contents::Scalars(scalars.get(start..)?.get(..types.scalars(ty)? as usize)?.into())
            }
            uniform => types.scalars(ty).map(|_| uniform.clone())?,
        };
        Some(self.editor.filled(ty, contents))
    }

    /// The constant that these parts make.
    fn constant(&mut self, parts: &[Value], ty: TypeId) -> Option<Value> {
        let mut scalars = Vec::new();
        for &part in parts {
            match self.editor.function.leaf(part).and_then(|leaf| leaf.global) {
                Some(Global::Constant(id)) if let Contents::Scalars(own) = &self.editor.globals[id].contents => {
                    scalars.extend_from_slice(own);
                }
                _ => scalars.extend(self.editor.function.graph.constants(part)?),
            }
        }
        self.editor.globals.types.scalars(ty).map(|_| self.editor.filled(ty, Contents::Scalars(scalars.into())))
    }
}
