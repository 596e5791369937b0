//! The values that specialization constants have when nothing specializes them. Only estimates may use these.

use ::spirv::Op as Spv;
use rustc_hash::FxHashMap;

use super::arithmetic::{Recipe, recipe};
use crate::front::spirv::code::Id;
use crate::front::spirv::grammar::Parts;
use crate::front::spirv::symbols::Symbols;
use crate::front::spirv::table::{Code, mirrored};
use crate::front::spirv::{Module, instructions};
use crate::ir::{Scalar, Type, evaluate_lane};

/// The lanes of each scalar or vector constant whose default is known.
pub type Defaults = FxHashMap<Id, Vec<Scalar>>;

pub fn defaults(module: &Module) -> Defaults {
    let (symbols, mut known) = (&module.symbols, Defaults::default());
    let is_specialized = |op: Spv| matches!(op, Spv::SpecConstant | Spv::SpecConstantTrue | Spv::SpecConstantFalse);
    if !symbols.table.iter().any(|symbol| is_specialized(symbol.op)) {
        return known;
    }
    let globals = instructions(module.words()).take_while(|inst| inst.op() != Some(Spv::Function));
    for parts in globals.filter(|inst| inst.op().is_some_and(Spv::is_constant)).filter_map(Parts::of) {
        let (id, ty) = (parts.result.unwrap_or(0), symbols[parts.ty.unwrap_or(0)].numeric);
        let lanes = if ty == Type::OPAQUE { None } else { lanes(parts, ty, symbols, &known) };
        let fits = |lanes: &Vec<Scalar>| lanes.len() == ty.size() && lanes.iter().all(|lane| lane.ty == ty.scalar());
        known.extend(lanes.filter(fits).map(|lanes| (id, lanes)));
    }
    known
}

fn lanes(constant: Parts<'_>, ty: Type, symbols: &Symbols, known: &Defaults) -> Option<Vec<Scalar>> {
    let all = |ids: &[Id]| ids.iter().map(|id| known.get(id).map(Vec::as_slice)).collect::<Option<Vec<_>>>();
    match (constant.op, constant.args) {
        (Spv::ConstantComposite | Spv::SpecConstantComposite, parts) => Some(all(parts)?.concat()),
        (Spv::SpecConstantOp, &[op, vector, lane]) if op == Spv::CompositeExtract as u32 => {
            Some(vec![*known.get(&vector)?.get(lane as usize)?])
        }
        (Spv::SpecConstantOp, &[op, ref ids @ ..]) => {
            let (mut op, mut ids) = (Spv::from_u32(op)?, ids.to_vec());
            if let Some(mirror) = mirrored(op) {
                op = mirror;
                ids.reverse();
            }
            let (args, types) = (all(&ids)?, ids.iter().map(|&id| symbols.numeric(id)).collect::<Vec<_>>());
            let Recipe::Plain(op) = recipe(Code::Core(op), [ty, *types.first()?])? else { return None };
            op.result_type(&types).filter(|&result| result == ty)?;
            let lane = |lane: usize| args.iter().map(|arg| arg[lane % arg.len()]).collect::<Vec<_>>();
            (0..ty.size()).map(|index| evaluate_lane(op, ty, &lane(index))).collect()
        }
        _ => Some(vec![Scalar::new(ty, symbols.default_bits(constant.result?)?); ty.size()]),
    }
}
