//! A SPIR-V module in the form that the pipeline starts from.

use crate::front::spirv::{Error, Module};
use crate::ir::Shader;
use crate::passes::{self, Passes};

impl Module {
    /// The IR of the entry points and of what they still call, once their calls are inlined and their variables
    /// promoted.
    pub fn lift(&mut self, passes: Passes) -> Result<Shader, Error> {
        let mut shader = self.lift_as_it_is()?;
        passes::prepare(&mut shader, passes);
        shader.functions.reverse();
        match passes::illegal_handle(&shader).filter(|_| shader.needs_legalizing) {
            Some(function) => Err(Error::NeedsLegalizing(function.name.clone())),
            None => Ok(shader),
        }
    }
}
