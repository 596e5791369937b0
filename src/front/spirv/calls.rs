//! Which functions can run, and in what order they name each other.

use super::code::Id;
use super::symbols::Marks;
use super::{EntryPoint, Error, Module, Root};

/// An operand that may name a function.
#[derive(Clone, Copy)]
pub struct Reference {
    /// The index of the function that holds it; `None` outside functions.
    pub user: Option<usize>,
    pub id: Id,
    /// Whether it is what a call calls. Any other operand names a callback.
    pub is_call: bool,
}

/// Fills in the module's roots, each function's callees, and their order.
pub fn connect(module: &mut Module, references: &[Reference], links: bool) -> Result<(), Error> {
    module.span_of = module.spans.iter().map(|&(id, _)| id).zip(0..).collect();
    let index_of = module.span_of.clone();
    for &EntryPoint { function, model, .. } in &module.entry_points {
        index_of.get(&function).ok_or(Error::id(function, "is an entry point, and no function"))?;
        module.roots.push(Root { function, model: model.filter(|_| !links) });
    }
    let exported =
        module.spans.iter().map(|&(id, _)| id).filter(|&id| module.symbols[id].marks.contains(Marks::PINNED));
    module.roots.extend(exported.map(|function| Root { function, model: None }));
    module.callees = vec![Vec::new(); module.spans.len()];
    let has_code: Vec<bool> = (0..module.spans.len()).map(|index| module.has_code(index)).collect();
    for &Reference { user, id, is_call } in references {
        match (index_of.contains_key(&id), user) {
            (false, _) if is_call => return Err(Error::id(id, "is called, and is no function")),
            (false, _) => {}
            (true, Some(user)) if !has_code[user] => {
                return Err(Error::id(module.spans[user].0, "is a function with instructions, and no block"));
            }
            (true, Some(user)) => module.callees[user].push((id, is_call)),
            (true, None) => module.roots.push(Root { function: id, model: None }),
        }
    }
    // By function: `None` until it is reached, and then whether all that it names is done.
    let mut done = vec![None; module.spans.len()];
    let mut stack: Vec<(usize, bool)> = module.roots.iter().map(|root| (index_of[&root.function], false)).collect();
    while let Some((index, callees_done)) = stack.pop() {
        match done[index] {
            _ if callees_done => {
                done[index] = Some(true);
                module.callees_first.extend(Some(index).filter(|&index| module.has_code(index)));
            }
            None => {
                done[index] = Some(false);
                stack.push((index, true));
                stack.extend(module.callees[index].iter().map(|(callee, _)| (index_of[callee], false)));
            }
            Some(false) => return Err(Error::id(module.spans[index].0, "is a function that calls itself")),
            Some(true) => {}
        }
    }
    Ok(())
}
