//! The float flags of an operation: `fadd!` in older NIR, and `// exact, preserve:sz,inf,nan` in newer.

use crate::ir::{Freedoms, Mode, Type};

const PRESERVED: [(&str, Freedoms); 3] = [("sz", Freedoms::NSZ), ("inf", Freedoms::NINF), ("nan", Freedoms::NNAN)];

/// The nearest mode that the flags can say, and no looser. An exact operation has no freedom at all.
pub fn printable(mode: Mode) -> Mode {
    Mode::granting(if mode.granted.contains(Freedoms::CONTRACT) { mode.granted } else { Freedoms::empty() })
}

/// What the comment after an operation leaves granted. A comment that is not a list of flags takes nothing away.
pub fn read(comment: &str) -> Freedoms {
    let words = comment.split([' ', ',', ':', '/']).filter(|word| !word.is_empty());
    let taken = words.map_while(|word| match word {
        // Mesa prints only the first of the three `no-` flags, so this one may hide the others.
        "exact" | "no-contract" => Some(Freedoms::all()),
        "no-reassoc" | "no-transform" => Some(Freedoms::REASSOC),
        "preserve" => Some(Freedoms::empty()),
        _ => PRESERVED.iter().find(|flag| flag.0 == word).map(|flag| flag.1),
    });
    taken.fold(Freedoms::all(), |granted, taken| granted - taken)
}

/// The comment for a [`printable`] mode; empty if all is granted.
pub fn write(mode: Mode) -> String {
    let lacks = |freedom| !mode.granted.contains(freedom);
    let preserved: Vec<&str> = PRESERVED.iter().filter(|flag| lacks(flag.1)).map(|flag| flag.0).collect();
    let mut flags = Vec::new();
    if lacks(Freedoms::REASSOC) {
        flags.push(if lacks(Freedoms::CONTRACT) { "exact" } else { "no-reassoc" }.to_owned());
    }
    if !preserved.is_empty() {
        flags.push(format!("preserve:{}", preserved.join(",")));
    }
    if flags.is_empty() { String::new() } else { format!(" // {}", flags.join(", ")) }
}

/// Whether the header's `float_controls_execution_mode` asks anything of a type. What each flag asks has changed
/// between versions, but they have always come in threes: for 16, 32 and 64 bits.
pub fn is_controlled(controls: u32, ty: Type) -> bool {
    const FOR_16_BITS: u32 = 0o1111111111;
    ty.is_float() && controls & FOR_16_BITS << (ty.bits / 32) != 0
}
