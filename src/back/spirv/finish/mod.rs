//! The last changes to a written module, which need only its words.

mod compact;
mod unused;

pub use unused::Unused;

use super::WriteOptions;
use crate::front::spirv::Error;
use crate::front::spirv::rewrite::ID_BOUND;

/// Removes unused variables and renumbers ids, as far as the options ask.
pub fn finish(mut words: Vec<u32>, options: &WriteOptions, warnings: &mut Vec<String>) -> Result<Vec<u32>, Error> {
    if options.strip_unused != Unused::default() {
        words = unused::remove(&words, options.strip_unused);
    }
    let exceeded = |words: &[u32]| options.max_id_bound.filter(|&limit| words[ID_BOUND] > limit);
    if options.compact_ids || exceeded(&words).is_some() {
        match compact::compact_ids(&words) {
            Some(compacted) => words = compacted,
            None => warnings.push("its ids keep their numbers, as it has an instruction that is not known".into()),
        }
    }
    exceeded(&words).map_or(Ok(words), |limit| Err(Error::TooLarge { what: "id bound", limit: limit as usize }))
}
