//! What widths, mirror images and other constants of one pattern have in common.
//!
//! before: `fmin(-a, 2.0)@16` and `fmax(3.0, a)@32`
//! after:  both are `(extreme # _)`

use super::term::Term;
use crate::ir::Op;

/// A term without its sizes, constants, negations, order of operands, and choice among mirrored operations.
pub fn outline(term: &Term) -> String {
    let (op, operands) = match term {
        Term::Variable(..) => return "_".into(),
        Term::Constant(..) => return "#".into(),
        Term::Op(Op::Fneg | Op::Ineg | Op::Inot, _, operands) => return outline(&operands[0]),
        Term::Op(op, _, operands) => (*op, operands),
    };
    let mut outlines: Vec<String> = operands.iter().map(outline).collect();
    match op {
        Op::Bcsel => outlines[1..].sort(),
        Op::Ffma | Op::Ffmaz => outlines[..2].sort(),
        _ => outlines.sort(),
    }
    format!("({} {})", mirror_class(op), outlines.join(" "))
}

fn mirror_class(op: Op) -> &'static str {
    use Op::{ExtractI8, ExtractI16, ExtractU8, ExtractU16, Fceil, Feq, Ffloor, Fge, Flt, Fmax, Fmin, Fneu};
    use Op::{Iand, Ibfe, Ieq, Ige, Ilt, Imax, Imin, Ine, Ior, Ishr, Ubfe, Uge, Ult, Umax, Umin, Ushr};
    match op {
        Fmin | Fmax | Imin | Imax | Umin | Umax => "extreme",
        Flt | Fge | Ilt | Ige | Ult | Uge => "order",
        Feq | Fneu | Ieq | Ine => "equality",
        Iand | Ior => "logic",
        Ishr | Ushr => "shift",
        Ffloor | Fceil => "round",
        ExtractU8 | ExtractI8 | ExtractU16 | ExtractI16 | Ubfe | Ibfe => "field",
        _ => match op.name().trim_end_matches(|c: char| c.is_ascii_digit()) {
            "u2u" => "i2i",
            "u2f" => "i2f",
            "f2u" => "f2i",
            name => name,
        },
    }
}
