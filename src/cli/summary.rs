//! The lines that say what was gained.

use super::output;
use crate::{Estimate, Target};

/// Such as `120 -> 90 instructions (-25.0%), 260 -> 190 cycles on icl`.
pub fn change(before: &Estimate, after: &Estimate, target: &Target) -> String {
    let (old, new) = (before.instructions, after.instructions);
    let percent = if old > 0.0 { 100.0 * (new - old) / old } else { 0.0 };
    let cycles = format!("{:.0} -> {:.0} cycles", before.cycles, after.cycles);
    format!("{old:.0} -> {new:.0} instructions ({percent:+.1}%), {cycles} on {}", target.name)
}

/// Prints what the optimizer has to say about one shader.
pub fn warn(name: &str, warnings: &[String]) {
    for warning in warnings {
        output::note(format_args!("warning: {name}: {warning}"));
    }
}
