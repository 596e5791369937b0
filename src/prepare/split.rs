//! Giving each member of a local structure a variable of its own.
//!
//! ```text
//! before   s = S(m, list);  s.list[i] = x;  use s.m
//! after    a = m;  b = list;  b[i] = x;  use a
//! ```
//!
//! One member that must stay in memory then keeps no other there. Needs a tidy body, and leaves copies of pointers
//! for [`forward`](super::forward) to remove.

use ::spirv::Op;
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::{Body, Id, Inst, Marks, Symbols, Words};

/// A copy of a structure becomes one for each member, and nested ones multiply. Real shaders make some hundred.
const MAX_MEMBER_COPIES: usize = 1 << 16;

type ByVariable<T> = IndexMap<Id, T, FxBuildHasher>;

/// Splits the structures that are only loaded, stored and indexed, one level deep. Gives whether there were any.
pub fn split_structures(body: &mut Body, symbols: &mut Symbols) -> bool {
    let structures = find(body, symbols);
    if structures.is_empty() {
        return false;
    }
    let declare = |(variable, types): (Id, Words)| (variable, types.iter().map(|&ty| symbols.variable(ty)).collect());
    let members: ByVariable<Vec<Inst>> = structures.into_iter().map(declare).collect();
    for block in &mut body.blocks {
        for inst in std::mem::take(&mut block.insts) {
            let variable = inst.ids().chain([inst.result]).find_map(|id| members.get(&id));
            match variable {
                Some(members) => {
                    let place = inst.place;
                    block.insts.extend(split(inst, members, symbols).into_iter().map(|inst| inst.at(place)));
                }
                None => block.insts.push(inst),
            }
        }
    }
    true
}

/// The variables to split, with the types of their members.
fn find(body: &Body, symbols: &Symbols) -> ByVariable<Words> {
    // `None` for one that is used in another way.
    let (mut found, mut copies) = (ByVariable::<Option<Words>>::default(), 0);
    for inst in body.insts().filter(|inst| symbols.extended(inst, Marks::DEBUG_INFO).is_none()) {
        if inst.op == Op::Variable {
            found.extend(member_types(inst.result, symbols).map(|types| (inst.result, Some(types))));
        }
        for (position, id) in inst.ids().enumerate() {
            let Some(types) = found.get_mut(&id) else { continue };
            let count = types.as_ref().map_or(0, Words::len);
            let member = inst.args.get(1).and_then(|&index| symbols.index(index));
            match inst.op {
                Op::Load | Op::Store if position == 0 && inst.is_plain_access() => copies += count,
                _ if position == 0 && inst.is_access_chain() && member.is_some_and(|at| (at as usize) < count) => {}
                _ => *types = None,
            }
        }
    }
    for edge in body.blocks.iter().flat_map(|block| &block.phis).flat_map(|phi| &phi.incoming) {
        found.entry(edge.1).and_modify(|types| *types = None);
    }
    if copies > MAX_MEMBER_COPIES {
        found.clear();
    }
    found.into_iter().filter_map(|(id, types)| Some((id, types?))).collect()
}

/// The types of a variable's members, if it holds a structure of numbers.
fn member_types(variable: Id, symbols: &Symbols) -> Option<Words> {
    let (_, ty) = symbols.pointee(variable)?;
    let is_volatile = (symbols[variable].marks | symbols[ty].marks).contains(Marks::VOLATILE);
    (symbols[ty].op == Op::TypeStruct && symbols[ty].nodes > 0 && !is_volatile).then(|| symbols.operands(ty).into())
}

/// What replaces an instruction on a structure, given the declarations of its members.
fn split(mut inst: Inst, members: &[Inst], symbols: &mut Symbols) -> Vec<Inst> {
    match inst.op {
        Op::Variable => {
            let stores = inst.args.get(1).map(|&initializer| store(initializer, members, symbols));
            members.iter().cloned().chain(stores.into_iter().flatten()).collect()
        }
        Op::Store => store(inst.args[1], members, symbols),
        Op::Load => {
            let mut insts: Vec<Inst> = members.iter().map(|member| load(member.result, symbols)).collect();
            let parts: Words = insts.iter().map(|load| load.result).collect();
            insts.push(Inst::new(Op::CompositeConstruct, inst.ty, inst.result, &parts, &[]));
            insts
        }
        _ if inst.is_access_chain() => {
            let index = symbols.index(inst.args.remove(1)).expect("`find` saw a constant index");
            inst.args[0] = members[index as usize].result;
            if inst.args.len() == 1 {
                inst.op = Op::CopyObject;
            }
            vec![inst]
        }
        // Debug information on the whole.
        _ => Vec::new(),
    }
}

fn held_type(variable: Id, symbols: &Symbols) -> Id {
    symbols.pointee(variable).expect("a variable is a pointer").1
}

fn load(variable: Id, symbols: &mut Symbols) -> Inst {
    let ty = held_type(variable, symbols);
    Inst::load(ty, symbols.fresh(ty), variable)
}

fn store(whole: Id, members: &[Inst], symbols: &mut Symbols) -> Vec<Inst> {
    let stores = members.iter().zip(0..).flat_map(|(member, index)| {
        let ty = held_type(member.result, symbols);
        let part = symbols.fresh(ty);
        [Inst::new(Op::CompositeExtract, ty, part, &[whole], &[index]), Inst::store(member.result, part)]
    });
    stores.collect()
}
