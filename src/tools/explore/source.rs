//! The source's own names and lines, for the values of an e-graph.

use egg::Id;
use rustc_hash::FxHashMap;
use spirv::Op as Spv;

use super::terms::{DistinctNames, leaf_names};
use crate::egraph::saturate::Saturation;
use crate::front::spirv::{instructions, string};
use crate::ir::{Function, Op, Origin, Value};

/// glslang's name for the copy of each argument of a call.
const ARGUMENT_COPY: &str = "param";

/// What the input calls its values, by their result ids.
#[derive(Default)]
pub(super) struct SourceNames(FxHashMap<u32, String>);

/// What the source says of the values in one e-graph.
pub(super) struct Located {
    /// A name for each leaf of the function.
    pub leaves: Vec<String>,
    /// By term of the old program, where it has one.
    pub names: FxHashMap<Id, String>,
    /// The same.
    pub origins: FxHashMap<Id, Origin>,
}

impl SourceNames {
    /// A value has its own debug name, or else that of the first variable that it is stored in.
    pub fn read(words: &[u32]) -> Self {
        let mut names = FxHashMap::<u32, String>::default();
        for instruction in instructions(words) {
            let named = match (instruction.op(), instruction.operands()) {
                (Some(Spv::Name), [id, text @ ..]) => Some((*id, string(text))),
                (Some(Spv::Store), [variable, value, ..]) => names.get(variable).map(|name| (*value, name.clone())),
                _ => None,
            };
            if let Some((id, name)) = named.filter(|(_, name)| !name.is_empty() && name != ARGUMENT_COPY) {
                names.entry(id).or_insert(name);
            }
        }
        Self(names)
    }

    pub fn locate(&self, function: &Function, saturation: &mut Saturation) -> Located {
        let (mut leaves, mut distinct) = (leaf_names(function), DistinctNames::default());
        leaves.iter().for_each(|name| _ = distinct.add(name));
        for (name, leaf) in leaves.iter_mut().zip(&function.leaves).filter(|(_, leaf)| leaf.name.is_none()) {
            self.0.get(&leaf.tag).into_iter().for_each(|stored| *name = distinct.add(stored));
        }
        let (mut by_operation, mut names) = (FxHashMap::default(), FxHashMap::default());
        for value in (0..function.graph.len()).map(Value::from) {
            let Some(origin) = function.origin(value).filter(|origin| origin.is_result) else { continue };
            let Some(name) = self.0.get(&origin.name) else { continue };
            let name: &String = by_operation.entry(origin.tag).or_insert_with(|| distinct.add(name));
            let lanes = function.graph[value].args().iter().zip("xyzw".chars());
            for (&lane, letter) in lanes.filter(|_| function.graph[value].op == Op::Vec) {
                names.entry(lane).or_insert_with(|| format!("{name}.{letter}"));
            }
            names.insert(value, name.clone());
        }
        // The earliest of the values that share a term speaks for it.
        let mut values = Vec::from_iter(saturation.loaded().map(|(value, _)| value));
        values.sort_by(|a, b| b.cmp(a));
        let terms = Vec::from_iter(values.iter().copied().zip(saturation.load(&function.graph, &values)));
        Located {
            leaves,
            names: terms.iter().filter_map(|&(value, term)| Some((term, names.remove(&value)?))).collect(),
            origins: terms.iter().filter_map(|&(value, term)| Some((term, function.origin(value)?))).collect(),
        }
    }
}
