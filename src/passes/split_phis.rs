//! Splitting a phi of a structure or an array into one for each part.
//!
//! ```text
//! before   s = phi(construct(0, n), insert(s, 0, i + 1));  i = extract s, 0
//! after    i = phi(0, i + 1);  m = phi(n, m);  s = construct(i, m)
//! ```
//!
//! rust-gpu carries iterators through loops so, which hides their counters.
//! [`forward_aggregates`](super::forward_aggregates) then removes the extracts.

use crate::ir::{Action, BlockId, Editor, Function, Globals, Inst, LineId, Phi, Terminator, TypeId};

/// A larger aggregate is mostly a table that is passed on whole.
const MAX_PARTS: u32 = 16;

/// Gives whether any phi was split. One call splits one level of nested aggregates.
pub fn split_phis(function: &mut Function, globals: &mut Globals) -> bool {
    let mut editor = Editor::new(function, globals);
    for block in editor.function.block_ids() {
        // A loop's header holds only phis.
        let home = match editor.function[block].terminator {
            Terminator::Jump(body) if editor.function[block].latch().is_some() => body,
            _ => block,
        };
        let is_header = |editor: &Editor<'_>, block: BlockId| editor.function[block].latch().is_some();
        let has_room = home == block || editor.function[home].phis.is_empty();
        for phi in std::mem::take(&mut editor.function[block].phis) {
            let has_room = has_room && !phi.incoming.iter().any(|edge| is_header(&editor, edge.0));
            match part_types(&editor, &phi).filter(|_| has_room) {
                Some((whole, parts)) => split(&mut editor, [block, home], &phi, whole, &parts),
                None => editor.function[block].phis.push(phi),
            }
        }
    }
    editor.finish()
}

/// The type of a phi that can be split, and those of its parts.
fn part_types(editor: &Editor<'_>, phi: &Phi) -> Option<(TypeId, Vec<TypeId>)> {
    let types = &editor.globals.types;
    let whole = editor.function.leaf(phi.result).filter(|leaf| !leaf.decorated)?.data?;
    (types.is_aggregate(whole) && types.scalars(whole).is_some()).then_some(())?;
    let count = types.part_count(whole).filter(|count| (1..=MAX_PARTS).contains(count))?;
    Some((whole, (0..count).map(|index| types.part(whole, Some(index))).collect::<Option<_>>()?))
}

fn split(editor: &mut Editor<'_>, [block, home]: [BlockId; 2], phi: &Phi, whole: TypeId, parts: &[TypeId]) {
    let (line, mut results) = (LineId::default(), Vec::new());
    for (&ty, index) in parts.iter().zip(0..) {
        let (index, result, mut incoming) = (editor.index(index), editor.leaf(ty), Vec::new());
        for &(from, value) in &phi.incoming {
            let part = editor.leaf(ty);
            editor.function[from].insts.push(Inst::new(Action::Extract, vec![value, index], Some(part), line));
            incoming.push((from, part));
        }
        editor.function[block].phis.push(Phi { result, incoming });
        results.push(result);
    }
    let joined = editor.leaf(whole);
    editor.function[home].insts.insert(0, Inst::new(Action::Construct, results, Some(joined), line));
    editor.replace(phi.result, joined);
}
