//! Renumbering ids from 1, in the order in which they first appear.

use ::spirv::Op;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::front::spirv::grammar::Parts;
use crate::front::spirv::rewrite::ID_BOUND;
use crate::front::spirv::{instructions, string};

/// `None` if some instruction's ids cannot be told from its literals.
pub fn compact_ids(module: &[u32]) -> Option<Vec<u32>> {
    let (mut words, mut numbers) = (module.to_vec(), FxHashMap::default());
    let (mut wide_types, mut wide_values) = (FxHashSet::default(), FxHashSet::default());
    for inst in instructions(module) {
        let parts = Parts::of(inst)?;
        let args = inst.end() - parts.args.len();
        let mut renumber = |at: usize| {
            let next = numbers.len() as u32 + 1;
            words[at] = *numbers.entry(module[at]).or_insert(next);
        };
        (inst.offset + 1..args).for_each(&mut renumber);
        match (parts.op, parts.args) {
            (Op::ExtInstImport, name) if !takes_only_ids(&string(name)) => return None,
            (Op::TypeInt, &[64, _]) => wide_types.extend(parts.result),
            // A case's literal is as wide as the selector.
            (Op::Switch, [selector, ..]) => {
                let case_words = if wide_values.contains(selector) { 3 } else { 2 };
                [args].into_iter().chain((args + 1..inst.end()).step_by(case_words)).for_each(renumber);
            }
            _ => parts.visit_ids(|index| renumber(args + index))?,
        }
        wide_values.extend(parts.result.filter(|_| parts.ty.is_some_and(|ty| wide_types.contains(&ty))));
    }
    words[ID_BOUND] = numbers.len() as u32 + 1;
    Some(words)
}

fn takes_only_ids(instruction_set: &str) -> bool {
    ["GLSL.std.450", "NonSemantic.", "SPV_AMD_"].iter().any(|known| instruction_set.starts_with(known))
}
