//! Where the preshader's block goes.

use std::ops::RangeInclusive;
use std::str::FromStr;

use ::spirv::{Decoration, Op};
use rustc_hash::{FxHashMap, FxHashSet};

use super::PreshaderError;
use super::host::MAX_OUTPUT_BYTES;
use crate::front::spirv::{instructions, string};

/// Where a shader finds its preshader's block, and how large that may be. It parses from `SET:BINDING`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PreshaderOptions {
    /// The block's descriptor set.
    pub set: u32,
    /// Its binding, which the shader must not use.
    pub binding: u32,
    /// The most bytes that it may have.
    pub max_bytes: u32,
}

impl PreshaderOptions {
    /// Room for four matrices. Intel's drivers keep this much in registers beside the shader's own blocks.
    pub const DEFAULT_MAX_BYTES: u32 = 256;

    /// The useful values of `max_bytes`: from one vector to the largest uniform block.
    pub const SIZES: RangeInclusive<u32> = 16..=MAX_OUTPUT_BYTES;

    /// A block of the default size at this place.
    pub fn new(set: u32, binding: u32) -> Self {
        Self { set, binding, max_bytes: Self::DEFAULT_MAX_BYTES }
    }

    /// Refuses the place if a module declares a resource there, used or not.
    pub(crate) fn require_free(self, words: &[u32]) -> Result<(), PreshaderError> {
        let (mut in_set, mut at_binding) = (FxHashSet::default(), Vec::new());
        // A block without an instance name is known by the name of the type that its variable points to.
        let (mut names, mut types) = (FxHashMap::default(), FxHashMap::default());
        for inst in instructions(words).take_while(|inst| inst.op() != Some(Op::Function)) {
            match (inst.op(), inst.operands()) {
                (Some(Op::Decorate), &[id, kind, number]) => match Decoration::from_u32(kind) {
                    Some(Decoration::DescriptorSet) if number == self.set => _ = in_set.insert(id),
                    Some(Decoration::Binding) if number == self.binding => at_binding.push(id),
                    _ => {}
                },
                (Some(Op::Name), &[id, ref text @ ..]) => _ = names.insert(id, text),
                (Some(Op::Variable), &[ty, id, ..]) | (Some(Op::TypePointer), &[id, _, ty]) => _ = types.insert(id, ty),
                _ => {}
            }
        }
        let Some(taken) = at_binding.into_iter().find(|id| in_set.contains(id)) else { return Ok(()) };
        let ids = std::iter::successors(Some(taken), |id| types.get(id).copied()).take(3);
        let name = ids.filter_map(|id| names.get(&id)).map(|text| string(text)).find(|name| !name.is_empty());
        Err(PreshaderError::Taken { set: self.set, binding: self.binding, name: name.unwrap_or(format!("%{taken}")) })
    }
}

impl FromStr for PreshaderOptions {
    type Err = PreshaderError;

    fn from_str(text: &str) -> Result<Self, PreshaderError> {
        let numbers = text.split_once(':').and_then(|(set, binding)| set.parse().ok().zip(binding.parse().ok()));
        numbers.map(|(set, binding)| Self::new(set, binding)).ok_or_else(|| PreshaderError::Place(text.into()))
    }
}
