//! Which variables of the module a function may keep in values.

use smallvec::SmallVec;

use crate::analysis::variable_of;
use crate::ir::{Action, Function, Globals, Linkage, Space, Variable, VariableId};

/// A part of a variable of the module that a called function uses.
#[derive(Clone, Debug)]
pub struct SharedPart {
    /// The variable.
    pub variable: VariableId,
    /// The constant indices that lead to it.
    pub path: SmallVec<[u32; 2]>,
    /// Whether the function may write it.
    pub is_written: bool,
}

/// What else can touch a module's variables while one function runs.
#[derive(Clone, Debug, Default)]
pub struct Ownership {
    /// The function starts and ends the life of the `Private` variables.
    pub privates: bool,
    /// Nothing reads the outputs before it has returned.
    pub outputs: bool,
    /// What the functions that stay calls use of them.
    pub shared: Vec<SharedPart>,
}

impl Ownership {
    /// That of each function. An entry point that nothing calls owns its variables.
    pub fn of_each(functions: &[Function], globals: &Globals) -> Vec<Self> {
        let calls = functions.iter().flat_map(Function::insts).filter(|inst| matches!(inst.action, Action::Call(_)));
        let called: rustc_hash::FxHashSet<Action> = calls.map(|call| call.action).collect();
        let entry = |function: &Function| match function.linkage {
            Linkage::Entry { owns_outputs, .. } if !called.contains(&Action::Call(function.tag)) => Some(owns_outputs),
            _ => None,
        };
        let shared: Vec<_> =
            functions.iter().filter(|it| entry(it).is_none()).flat_map(|it| parts(it, globals)).collect();
        let of = |function: &Function| match entry(function) {
            Some(outputs) => {
                Self { privates: true, outputs: outputs && !globals.has_unknown_code, shared: shared.clone() }
            }
            None => Self::default(),
        };
        functions.iter().map(of).collect()
    }

    /// Whether nothing but the function itself reads or writes a variable.
    pub fn is_alone_with(&self, id: VariableId, globals: &Globals) -> bool {
        globals[id].space.is_local() && self.owns(&globals[id]) && self.shared.iter().all(|part| part.variable != id)
    }

    /// Whether the function sees all of a variable's life, though those that it calls may use it too.
    pub fn owns(&self, variable: &Variable) -> bool {
        match variable.space {
            Space::Function => true,
            Space::Private => self.privates,
            Space::Output => self.outputs,
            _ => false,
        }
    }
}

/// What a function uses of the module's `Private` variables and outputs.
fn parts(function: &Function, globals: &Globals) -> Vec<SharedPart> {
    let mut parts = Vec::new();
    for slot in function.slots() {
        let is_global = |&variable: &VariableId| matches!(globals[variable].space, Space::Private | Space::Output);
        let Some(variable) = variable_of(function, function[slot]).filter(is_global) else { continue };
        let inst = if let crate::ir::Slot::Inst(block, at, _) = slot {
            Some(&function[block].insts[at as usize])
        } else {
            None
        };
        let address = inst.and_then(|inst| inst.address()).filter(|address| address[0] == function[slot]);
        let indices = address.map_or(&[][..], |address| &address[1..]);
        let path = indices.iter().map_while(|&index| function.constant_index(index)).collect();
        parts.push(SharedPart { variable, path, is_written: inst.is_none_or(|inst| inst.action != Action::Load) });
    }
    parts
}
