//! Finding the images and samplers that are in variables, structures or phis.
//!
//! HLSL compilers write those, and leave it to an optimizer to remove them: Vulkan allows none. Inlining and promotion
//! do that, unless the choice of an image depends on a value that is known only at run time.

use crate::ir::{Action, Function, Global, Globals, Leaf, Shader, Value, Variable};

fn stores_handle(variable: &Variable, globals: &Globals) -> bool {
    variable.space.is_local() && globals.types.holds_handle(variable.ty)
}

/// Whether a shader as it was read needs legalizing.
pub fn stores_handles(shader: &Shader) -> bool {
    shader.globals.variables.iter().any(|variable| stores_handle(variable, &shader.globals))
}

/// The first function that keeps an image or a sampler anywhere but in its binding or in a value of its own.
pub fn illegal_handle(shader: &Shader) -> Option<&Function> {
    let globals = &shader.globals;
    shader.functions.iter().find(|function| {
        let holds = |value: Value| {
            function.leaf(value).and_then(|leaf| leaf.data).is_some_and(|ty| globals.types.holds_handle(ty))
        };
        let is_stored =
            |leaf: &Leaf| matches!(leaf.global, Some(Global::Variable(id)) if stores_handle(&globals[id], globals));
        let made = function.insts().filter(|inst| inst.action == Action::Construct).filter_map(|inst| inst.result);
        let merged = function.blocks.iter().flat_map(|block| &block.phis).map(|phi| phi.result);
        function.leaves.iter().any(is_stored) || made.chain(merged).any(holds)
    })
}
