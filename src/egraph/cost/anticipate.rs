//! What is left of a shader once a driver has decided all that it can: specialization constants at their defaults,
//! constant branches taken, small branches flattened, and short constant loops unrolled.
//!
//! ```text
//! before:   for (i = 0; i < 2; i++) { if (SHARP) x *= x; else x += i; }      with SHARP false by default
//! after:    x += 0; x += 1;
//! ```
//!
//! The optimizer's own passes do that. The result is for counting, not for writing.

use std::borrow::Cow;

use crate::ir::{Builder, Cfg, Editor, Function, Globals, Shader, Value};
use crate::passes::{self, Loops, Ownership, Passes, SMALL_ARMS};

/// Only the functions that are `wanted` are worked on.
pub(super) fn anticipate(source: &Shader, wanted: &[bool]) -> Shader {
    let mut shader = source.clone();
    if !shader.is_prepared {
        passes::prepare(&mut shader, Passes::default());
    }
    let ownerships = Ownership::of_each(&shader.functions, &shader.globals);
    let (globals, mut changed) = (&mut shader.globals, vec![false; wanted.len()]);
    for (number, function) in shader.functions.iter_mut().enumerate().filter(|&(number, _)| wanted[number]) {
        function.watches.clear();
        function.forget_position();
        restore_freedoms(function);
        changed[number] =
            take_defaults(function, globals) && passes::take_constants(function, globals, &ownerships[number]);
        changed[number] |= passes::nest_breaks(function, globals);
        changed[number] |= passes::unroll_loops(function, globals, &ownerships[number], Loops::AsDriversDo);
    }
    if changed.contains(&true) {
        passes::describe(&mut shader);
    }
    for (number, function) in shader.functions.iter_mut().enumerate().filter(|&(number, _)| wanted[number]) {
        if changed[number] {
            passes::number_values(function, &mut shader.globals);
        }
        passes::if_convert(function, &mut shader.globals, SMALL_ARMS);
        if let Cow::Owned(placed) = function.as_placed(&Cfg::of(function)) {
            *function = placed;
        }
        function.is_placed = true;
    }
    shader
}

/// A driver has every freedom that the shader grants, also those that the optimizer has withheld from itself.
fn restore_freedoms(function: &mut Function) {
    function.rewrite(&function.slots(), |graph, old, mut node| {
        node.mode.usable = node.mode.granted;
        if node == graph[old] { old } else { graph.intern(node) }
    });
}

/// Gives whether the function has any specialization constant whose default is known.
fn take_defaults(function: &mut Function, globals: &mut Globals) -> bool {
    let mut editor = Editor::new(function, globals);
    for value in (0..editor.function.graph.len()).map(Value::from) {
        let Some(default) = editor.function.leaf(value).map(|leaf| leaf.default.clone()).filter(|it| !it.is_empty())
        else {
            continue;
        };
        let graph = &mut editor.function.graph;
        let lanes: Vec<Value> = default.into_iter().map(|lane| graph.constant(lane)).collect();
        let constant = graph.gather(graph.ty(value), &lanes);
        editor.replace(value, constant);
    }
    editor.finish()
}
