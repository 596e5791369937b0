//! The main job, called as `spirv-opt` is.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::error::{ContextKind, ErrorKind};
use clap::{CommandFactory, Parser};

use super::opt::{self, Flags, Optimizer};
use super::{Error, Result, destination, summary};
use crate::Emit;

/// Each environment, with the last minor version of SPIR-V 1 that it takes.
const ENVIRONMENTS: [(&str, u8); 18] = [
    ("vulkan1.0", 0),
    ("vulkan1.1", 3),
    ("vulkan1.1spv1.4", 4),
    ("vulkan1.2", 5),
    ("vulkan1.3", 6),
    ("vulkan1.4", 6),
    ("spv1.0", 0),
    ("spv1.1", 1),
    ("spv1.2", 2),
    ("spv1.3", 3),
    ("spv1.4", 4),
    ("spv1.5", 5),
    ("spv1.6", 6),
    ("opengl4.0", 0),
    ("opengl4.1", 0),
    ("opengl4.2", 0),
    ("opengl4.3", 0),
    ("opengl4.5", 0),
];

/// Flags that ask for what eggshade always does, or that tune spirv-opt's validator.
const ALWAYS_SO: [&str; 12] = [
    "preserve-bindings",
    "preserve-interface",
    "preserve-spec-constants",
    "skip-validation",
    "relax-block-layout",
    "scalar-block-layout",
    "skip-block-layout",
    "uniform-buffer-standard-layout",
    "workgroup-scalar-block-layout",
    "relax-logical-pointer",
    "relax-struct-store",
    "before-hlsl-legalization",
];

/// A flag this many edits from one of ours is taken to be a slip of the finger.
const MAX_SLIPS: usize = 2;

const EXAMPLES: &str = "\
Examples:
  eggshade -O in.spv -o out.spv
  eggshade -Os --strip-debug --target-env=vulkan1.2 in.spv -o out.spv
  eggshade -O --target rdna2 - -o - < in.spv > out.spv

spirv-opt's --preserve-* flags ask for what eggshade always does, and its validator's flags have no effect here.
Both kinds are accepted. A flag that names one of its passes is refused.";

/// Optimize one SPIR-V module, with spirv-opt's flags
#[derive(Debug, Parser)]
#[command(name = "eggshade", version, args_override_self = true, after_help = EXAMPLES)]
#[command(args = ALWAYS_SO.map(|name| clap::Arg::new(name).long(name).action(clap::ArgAction::SetTrue).hide(true)))]
struct Args {
    /// A module, or `-` for standard input
    #[arg(default_value = "-")]
    input: PathBuf,

    /// A file, or `-` for standard output
    #[arg(short, value_name = "OUT")]
    output: PathBuf,

    /// Optimize, which eggshade does in any case. -Os also puts the file's size first
    #[arg(short = 'O')]
    _optimize: bool,

    /// Refuse a module whose SPIR-V version this environment does not take
    #[arg(long, value_name = "ENV", value_parser = environment_parser())]
    target_env: Option<(&'static str, u8)>,

    #[command(flatten)]
    flags: Flags,
}

fn environment_parser() -> impl TypedValueParser<Value = (&'static str, u8)> {
    PossibleValuesParser::new(ENVIRONMENTS.map(|known| known.0))
        .try_map(|name| ENVIRONMENTS.into_iter().find(|known| known.0 == name).ok_or("no such environment"))
}

/// Runs it on the process's arguments. Like spirv-opt, it says nothing when all is well.
pub fn run(arguments: Vec<OsString>) -> Result {
    let args = parse(arguments)?;
    if args.input.is_dir() {
        return Err(Error::usage("a directory needs the `opt` command: eggshade opt DIRECTORY -o DIRECTORY"));
    }
    let jobs = destination::plan(&[args.input], &args.output, Some(Emit::Spirv))?;
    let (job, optimizer) = (&jobs[0], Optimizer::new(&args.flags, Some(Emit::Spirv))?);
    let program = optimizer.read(job)?;
    if let (Some((environment, last)), Some([_magic, version, ..])) = (args.target_env, program.words())
        && let [_, minor, ..] = version.to_le_bytes()
        && minor > last
    {
        return Err(job.input.error(format!("this is SPIR-V 1.{minor}, and {environment} takes 1.{last} at most")));
    }
    summary::warn(&job.input.location(), &optimizer.finish(job, &program, None)?.outcome.warnings);
    Ok(())
}

fn parse(arguments: Vec<OsString>) -> Result<Args> {
    // clap would read these as clusters of one-letter flags.
    let respell = |argument: OsString| match argument.to_str() {
        Some("-Os") => Ok("--small".into()),
        Some(flag) if flag.starts_with("-O") && flag != "-O" => Err(refusal(flag)),
        _ => Ok(argument),
    };
    let arguments = arguments.into_iter().map(respell).collect::<Result<Vec<_>>>()?;
    Args::try_parse_from(arguments).map_err(|error| match error.get(ContextKind::InvalidArg).map(ToString::to_string) {
        Some(flag) if error.kind() == ErrorKind::UnknownArgument && flag.starts_with('-') => refusal(&flag),
        _ => error.exit(),
    })
}

fn refusal(flag: &str) -> Error {
    let is_near = |known: &&str| strsim::damerau_levenshtein(flag.trim_start_matches('-'), known) <= MAX_SLIPS;
    let command = Args::command();
    Error::usage(match command.get_arguments().filter_map(clap::Arg::get_long).find(is_near) {
        _ if is_flag_of_opt(flag) => format!("`{flag}` needs the `opt` command first: eggshade opt {flag} ..."),
        Some(known) => format!("eggshade has no `{flag}`; did you mean `--{known}`?"),
        None => format!("eggshade has no `{flag}`; if that is one of spirv-opt's passes, run spirv-opt with it first"),
    })
}

fn is_flag_of_opt(flag: &str) -> bool {
    let spellings = |arg: &clap::Arg| {
        [arg.get_long().map(|long| format!("--{long}")), arg.get_short().map(|short| format!("-{short}"))]
    };
    let command = <opt::Args as clap::Args>::augment_args(clap::Command::new("opt"));
    command.get_arguments().flat_map(spellings).flatten().any(|spelling| spelling == flag)
}
