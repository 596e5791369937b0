//! Finding shifts and masks that reverse the bits of a word, as for Hammersley points or an FFT.
//!
//! ```text
//! before   x = x << 16 | x >> 16;  x = (x & 0x55555555) << 1 | (x & 0xaaaaaaaa) >> 1;  and three more such swaps
//! after    x = bitfield_reverse(x)
//! ```
//!
//! Each bit is followed from its source, so the order and the spelling of the swaps do not matter.

use rustc_hash::FxHashMap;

use crate::ir::{Builder, Editor, Function, Globals, Graph, Mode, Op, Scalar, Type, Value};

const WIDTH: usize = 32;

/// To reverse fewer bits, the shifts and masks are no longer.
const FEWEST_BITS: usize = 4;

/// A word made of another's bits.
#[derive(Clone, Copy)]
struct Shuffle {
    source: Value,
    /// For each bit, which of the source's it is. `None` is a zero.
    bits: [Option<u8>; WIDTH],
}

impl Shuffle {
    fn identity(source: Value) -> Self {
        Self { source, bits: std::array::from_fn(|at| Some(at as u8)) }
    }

    fn with(self, bit: impl Fn(usize) -> Option<u8>) -> Self {
        Self { bits: std::array::from_fn(bit), ..self }
    }

    /// If it holds only the low bits of its source, in reverse order, how many.
    fn reversed_bits(&self) -> Option<usize> {
        let count = usize::from(self.bits[0]?) + 1;
        (0..WIDTH).all(|at| self.bits[at].map(usize::from) == count.checked_sub(at + 1)).then_some(count)
    }
}

/// Gives whether there was any reversal.
pub fn reverse_bits(function: &mut Function, globals: &mut Globals) -> bool {
    let (mut shuffles, mut reversals) = (FxHashMap::default(), Vec::new());
    for value in (0..function.graph.len()).map(Value::from) {
        if let Some(shuffle) = shuffle(&function.graph, value, &shuffles) {
            let count = shuffle.reversed_bits().filter(|&count| count >= FEWEST_BITS);
            reversals.extend(count.map(|count| (value, shuffle.source, count)));
            shuffles.insert(value, shuffle);
        }
    }
    let mut editor = Editor::new(function, globals);
    for (value, source, count) in reversals {
        let graph = &mut editor.function.graph;
        let mut reversed = graph.op(Op::BitfieldReverse, &[source], Mode::FREE);
        if count < WIDTH {
            let rest = graph.constant(Scalar::new(Type::I32, (WIDTH - count) as u64));
            reversed = graph.op(Op::Ushr, &[reversed, rest], Mode::FREE);
        }
        editor.replace(value, reversed);
    }
    editor.finish()
}

/// What one operation makes of its operands' bits, if it only moves or clears them.
fn shuffle(graph: &Graph, value: Value, known: &FxHashMap<Value, Shuffle>) -> Option<Shuffle> {
    let node = &graph[value];
    let (&[a, b], Type::I32) = (node.args(), node.ty) else { return None };
    let of = |value: Value| known.get(&value).copied().unwrap_or_else(|| Shuffle::identity(value));
    let constant = |value: Value| graph[value].constant().map(|it| it.bits);
    match node.op {
        Op::Ishl | Op::Ushr => {
            let (x, count) = (of(a), constant(b).filter(|&count| count < WIDTH as u64)? as usize);
            let from = |at: usize| if node.op == Op::Ishl { at.checked_sub(count) } else { Some(at + count) };
            Some(x.with(|at| *x.bits.get(from(at)?)?))
        }
        Op::Iand => {
            let (x, mask) = [(a, b), (b, a)].into_iter().find_map(|(x, mask)| Some((of(x), constant(mask)?)))?;
            Some(x.with(|at| x.bits[at].filter(|_| mask >> at & 1 == 1)))
        }
        Op::Ior | Op::Ixor | Op::Iadd => {
            let (x, y) = (of(a), of(b));
            let are_apart = x.bits.iter().zip(y.bits).all(|(left, right)| left.is_none() || right.is_none());
            (x.source == y.source && are_apart).then(|| x.with(|at| x.bits[at].or(y.bits[at])))
        }
        _ => None,
    }
}
