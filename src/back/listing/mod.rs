//! The listing: a function as machine instructions over registers, for a vec4 or a scalar target.
//!
//! ```text
//! d = fdot a, b                           fdot4     r2.x, r0, r1
//! m = fsat (fmul -a.xy, |b.z|)     =>     fmul.sat  r2.yz, -r0.xy, |r1.zz|
//! store vec3(d, m.x, m.y)                 @store_output r2
//! ```
//!
//! A listing is [`Runnable`](crate::ir::interpret::Runnable), so it can be compared with the function it came from.

mod coalesce;
mod code;
mod lower;
mod operands;
mod print;
mod run;
mod select;

pub use code::Listing;

use crate::ir::{Function, Shader};
use crate::target::{Model, Target};

/// Which clamps and moves are left to their producers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    /// An `fsat` becomes a `.sat`, where the hardware has that.
    pub saturate: bool,
    /// Results are written straight into the lanes of the vector or the phi that wants them.
    pub coalesce: bool,
    /// Dot products are too, where the hardware replicates them.
    pub coalesce_dots: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { saturate: true, coalesce: true, coalesce_dots: true }
    }
}

impl Listing {
    /// Selects instructions for a function that passes [`verify`](crate::ir::verify).
    pub fn new(function: &Function, model: &Model, options: Options) -> Self {
        let mut listing = select::select(&lower::lower(function, model), model);
        listing.drop_unread_lanes();
        if options.saturate {
            listing.fold_clamps(model);
        }
        if options.coalesce {
            listing.coalesce(model, options.coalesce_dots);
        }
        listing
    }
}

/// The text of `--emit asm`: every function's listing, then their count of ALU instructions.
pub fn print(shader: &Shader, target: &Target, options: Options) -> String {
    let (mut text, mut count) = (String::new(), 0);
    for function in &shader.functions {
        let listing = Listing::new(function, target.model(function.stage), options);
        if shader.functions.len() > 1 {
            text += &format!("// function {}\n", function.name.escape_debug());
        }
        text += &listing.to_string();
        count += listing.alu_count();
    }
    text + &format!("// {count} ALU instructions\n")
}
