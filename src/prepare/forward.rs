//! Looking through copies, and through structures and arrays that are built only to be taken apart.
//!
//! ```text
//! before   s = construct(a, b);  t = copy s;  x = extract t, 1;  use x
//! after    use b
//! ```
//!
//! Vectors and matrices are left to the IR, which does the same for them. Needs a tidy body.

use ::spirv::Op;
use rustc_hash::FxHashMap;

use super::{Body, Id, Inst, Marks, Phi, Renaming, Symbols, Words};

/// How many inserts an extract looks through, so that long chains take linear time.
const MAX_STEPS: usize = 256;

pub fn forward(body: &mut Body, symbols: &mut Symbols) {
    let mut forwarder = Forwarder { symbols, renaming: Renaming::default(), aggregates: FxHashMap::default() };
    for block in &mut body.blocks {
        block.phis.retain(|phi| forwarder.keeps_phi(phi));
        block.insts.retain_mut(|inst| forwarder.keeps(inst));
        block.exit.map_ids(|id| forwarder.renaming.get(id));
    }
    for edge in body.blocks.iter_mut().flat_map(|block| &mut block.phis).flat_map(|phi| &mut phi.incoming) {
        edge.1 = forwarder.renaming.get(edge.1);
    }
}

struct Forwarder<'a> {
    symbols: &'a mut Symbols,
    renaming: Renaming,
    /// The instructions that build aggregates or take them apart, by result.
    aggregates: FxHashMap<Id, (Op, Words)>,
}

impl Forwarder<'_> {
    fn replace(&mut self, id: Id, by: Id) -> bool {
        let (old, new) = (self.symbols[id], self.symbols[by]);
        let allowed = !old.marks.contains(Marks::PINNED) && old.ty == new.ty;
        if allowed {
            self.renaming.insert(id, by);
        }
        allowed
    }

    fn keeps_phi(&mut self, phi: &Phi) -> bool {
        let mut values = phi.incoming.iter().map(|edge| self.renaming.get(edge.1)).filter(|&id| id != phi.result);
        let only = values.next().filter(|&first| values.all(|other| other == first));
        !only.is_some_and(|value| self.replace(phi.result, value))
    }

    fn keeps(&mut self, inst: &mut Inst) -> bool {
        inst.map_ids(|id| self.renaming.get(id));
        let takes_apart = inst.op == Op::CompositeExtract && self.symbols.is_aggregate(self.symbols[inst.args[0]].ty);
        let builds = self.symbols.is_aggregate(inst.ty);
        let same = match inst.op {
            Op::CopyObject => Some(inst.args[0]),
            Op::Undef => Some(self.symbols.undef(inst.ty)),
            Op::CompositeExtract if takes_apart => self.extract(inst),
            Op::CompositeConstruct if builds => self.construct(inst),
            Op::CompositeInsert | Op::CopyLogical if builds => None,
            _ => return true,
        };
        if same.is_some_and(|same| self.replace(inst.result, same)) {
            return false;
        }
        self.aggregates.insert(inst.result, (inst.op, inst.args.clone()));
        true
    }

    /// Moves an extract as near to the source of its part as it can, and gives the part if it gets there.
    fn extract(&mut self, inst: &mut Inst) -> Option<Id> {
        let (mut whole, mut path) = (inst.args[0], Words::from_slice(&inst.args[1..]));
        for _ in 0..MAX_STEPS {
            let Some(&first) = path.first() else { return Some(whole) };
            if !self.symbols.is_aggregate(self.symbols[whole].ty) {
                break;
            }
            let global = (self.symbols[whole].op, self.symbols.operands(whole));
            match self.aggregates.get(&whole).map_or(global, |(op, args)| (*op, args)) {
                (Op::CompositeConstruct | Op::ConstantComposite, parts) => {
                    whole = *parts.get(first as usize)?;
                    path.remove(0);
                }
                (Op::CompositeInsert, [part, _, at @ ..]) if path.starts_with(at) => {
                    whole = *part;
                    path.drain(..at.len());
                }
                (Op::CompositeInsert, [_, rest, at @ ..]) if !at.starts_with(&path) => whole = *rest,
                (Op::CompositeExtract, [outer, at @ ..]) => {
                    whole = *outer;
                    path.insert_from_slice(0, at);
                }
                (Op::CopyLogical, &[original]) if !self.symbols.is_aggregate(inst.ty) => whole = original,
                (op @ (Op::Undef | Op::ConstantNull), _) if self.symbols[inst.ty].nodes > 0 => {
                    return Some(self.symbols.intern(op, inst.ty, &[]));
                }
                _ => break,
            }
        }
        if path.is_empty() {
            return Some(whole);
        }
        *inst = Inst::new(inst.op, inst.ty, inst.result, &[whole], &path).at(inst.place);
        None
    }

    /// The constant that a construct makes, or the aggregate whose parts it puts back together.
    fn construct(&mut self, inst: &mut Inst) -> Option<Id> {
        if inst.args.iter().all(|&part| self.symbols.is_constant(part)) && self.symbols[inst.ty].nodes > 0 {
            return Some(self.symbols.intern(Op::ConstantComposite, inst.ty, &inst.args));
        }
        let source = |part: &Id, index: u32| match self.aggregates.get(part)? {
            (Op::CompositeExtract, args) => args.strip_suffix(&[index]).filter(|rest| !rest.is_empty()),
            _ => None,
        };
        let common = source(inst.args.first()?, 0)?;
        let (&whole, path) = common.split_first()?;
        let ty = path.iter().try_fold(self.symbols[whole].ty, |ty, &index| self.symbols.part(ty, Some(index)))?;
        if ty != inst.ty || !inst.args.iter().zip(0..).all(|(part, index)| source(part, index) == Some(common)) {
            return None;
        }
        if path.is_empty() {
            return Some(whole);
        }
        *inst = Inst::new(Op::CompositeExtract, ty, inst.result, &[whole], path).at(inst.place);
        None
    }
}
