//! The `expr` command: one expression through the optimizer.

use super::options::StageName;
use super::{Error, OptimizerArgs, Result, output, summary};
use crate::{Emit, Program};

const EXAMPLES: &str = "\
A bare name is a 32-bit scalar input; `a@16` has 16 bits, `v:3` three lanes, and `m:4x4` is a matrix.

Examples:
  eggshade expr '(fsat (fneg (fmul a b)))'
  eggshade expr '(fmatmul (fmatmul p:4x4 m:4x4) v:4)' --target hsw --emit asm";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// An s-expression over NIR's operation names
    #[arg(allow_negative_numbers = true)]
    expression: String,

    /// What to write
    #[arg(long, value_name = "FORM", default_value = "expr")]
    emit: Form,

    /// The stage whose costs apply
    #[arg(long, default_value = "vertex")]
    stage: StageName,

    #[command(flatten)]
    optimizer: OptimizerArgs,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Form {
    Expr,
    Nir,
    Asm,
}

pub fn run(args: Args) -> Result {
    let emit = match args.emit {
        Form::Expr => Emit::Expression,
        Form::Nir => Emit::Nir,
        Form::Asm => Emit::Asm,
    };
    if is_infix(&args.expression) {
        return Err(Error::failed("an operation comes before its operands: for a*b+c, write '(fadd (fmul a b) c)'"));
    }
    let options = args.optimizer.options()?;
    let optimized = Program::expression(&args.expression, args.stage.into())?.optimize(emit, &options)?;
    output::print(&optimized.bytes)?;
    summary::warn("the expression", &optimized.outcome.warnings);
    output::note(summary::change(&optimized.outcome.before, &optimized.outcome.after, &options.target));
    Ok(())
}

/// Any word can name an input, so `a*b+c` would be read as one, and printed back.
fn is_infix(text: &str) -> bool {
    !text.contains('(') && text.contains(['+', '*', '/']) && text.trim().parse::<f64>().is_err()
}
