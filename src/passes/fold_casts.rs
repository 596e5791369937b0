//! Folding the bit casts that the graph has no operation for: those that change the number of lanes.
//!
//! ```text
//! before   x = Bitcast i16vec2(1, 2);  store p, x
//! after    store p, 0x20001
//! ```

use smallvec::SmallVec;

use crate::ir::{Action, Builder, Editor, Function, Globals, Graph, Inst, Scalar, Type, Value};

pub fn fold_casts(function: &mut Function, globals: &mut Globals) -> bool {
    let is_cast = |inst: &&Inst| inst.action == Action::Foreign && inst.name == "Bitcast";
    let casts: Vec<(Value, Value)> =
        function.insts().filter(is_cast).filter_map(|inst| inst.result.zip(inst.args.first().copied())).collect();
    let mut editor = Editor::new(function, globals);
    for (result, operand) in casts {
        let operand = editor.resolve(operand);
        let ty = editor.function.graph.ty(result);
        if let Some(constant) = recut(&mut editor.function.graph, operand, ty).filter(|_| editor.is_replaceable(result))
        {
            editor.replace(result, constant);
        }
    }
    editor.finish()
}

/// The bytes of a constant, as a value of type `ty`. The first lane has the lowest.
fn recut(graph: &mut Graph, constant: Value, ty: Type) -> Option<Value> {
    let bytes_of = |lane: &Scalar| lane.bits.to_le_bytes().into_iter().take((lane.ty.bits / 8).into());
    let bytes: Vec<u8> = graph.constants(constant)?.iter().flat_map(bytes_of).collect();
    let size = Some(usize::from(ty.bits / 8)).filter(|&size| size > 0 && bytes.len() == size * ty.size())?;
    let lane = |bytes: &[u8]| Scalar::new(ty, bytes.iter().rev().fold(0, |high, &low| high << 8 | u64::from(low)));
    let lanes: SmallVec<[Value; 4]> = bytes.chunks(size).map(|bytes| graph.constant(lane(bytes))).collect();
    Some(graph.gather(ty, &lanes))
}
