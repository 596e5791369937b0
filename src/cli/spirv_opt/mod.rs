//! The main job, called as `spirv-opt` is.

mod passes;

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Instant;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::error::{ContextKind, ErrorKind};
use clap::parser::ValueSource;
use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser};

use super::opt::{self, Flags, Optimizer};
use super::{Error, Result, destination, output, summary};
use crate::diagnostic::read_text;
use crate::{Emit, Setting, Unused, WriteOptions};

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

/// Flags that ask for a change to the module, but not for optimizing it.
const HOUSEKEEPING: [&str; 7] = [
    "strip-debug",
    "strip-nonsemantic",
    "strip-unused",
    "remove-unused-interface-variables",
    "compact-ids",
    "set-spec-const-default-value",
    "freeze-spec-const",
];
/// Flags that ask for no change.
const NEUTRAL: [&str; 5] = ["target-env", "preserve-bindings", "preserve-interface", "max-id-bound", "time-report"];

/// A flag this many edits from one of ours is taken to be a slip of the finger.
const MAX_SLIPS: usize = 2;

const EXAMPLES: &str = "\
Examples:
  eggshade -O in.spv -o out.spv
  eggshade -Os --strip-debug --target-env=vulkan1.2 in.spv -o out.spv
  eggshade -O --target rdna2 - -o - < in.spv > out.spv

Any of spirv-opt's optimization passes, such as --ccp, runs all of eggshade. A call that only strips, renumbers or
sets constants changes no arithmetic. A pass that eggshade cannot stand in for is refused.";

/// Optimize one SPIR-V module, with spirv-opt's flags
#[derive(Debug, Parser)]
#[command(name = "eggshade", version, args_override_self = true, after_help = EXAMPLES)]
#[command(args = passes::arguments())]
struct Args {
    /// A module, or `-` for standard input
    #[arg(default_value = "-")]
    input: PathBuf,

    /// A file, or `-` for standard output
    #[arg(short, value_name = "OUT")]
    output: PathBuf,

    /// Optimize. -Os also puts the file's size first, and -Oconfig=FILE reads more flags from a file
    #[arg(short = 'O')]
    _optimize: bool,

    /// Refuse a module whose SPIR-V version this environment does not take
    #[arg(long, value_name = "ENV", value_parser = environment_parser())]
    target_env: Option<(&'static str, u8)>,

    /// Make what an HLSL compiler wrote valid for Vulkan, and optimize it
    #[arg(long)]
    legalize_hlsl: bool,

    /// Give specialization constants new defaults
    #[arg(long, value_name = "ID:VALUE ...", value_parser = parse_defaults)]
    set_spec_const_default_value: Vec<Vec<Setting>>,

    /// Turn all specialization constants into ordinary ones
    #[arg(long)]
    freeze_spec_const: bool,

    /// Remove the inputs and outputs that no code names
    #[arg(long)]
    remove_unused_interface_variables: bool,

    /// Keep unused bindings in spite of --strip-unused
    #[arg(long)]
    preserve_bindings: bool,

    /// Keep unused inputs and outputs in spite of other flags
    #[arg(long)]
    preserve_interface: bool,

    /// Keep the id bound at or below this, by compacting ids, or fail
    #[arg(long, value_name = "N")]
    max_id_bound: Option<u32>,

    /// Print how long each step took, on standard error
    #[arg(long)]
    time_report: bool,

    #[command(flatten)]
    flags: Flags,
}

fn parse_defaults(text: &str) -> Result<Vec<Setting>, String> {
    let setting = |pair: &str| {
        let setting = pair.split_once(':').and_then(|(id, value)| format!("{id}={value}").parse().ok());
        setting.ok_or(format!("`{pair}` is not of the form ID:VALUE, such as 3:0.5"))
    };
    text.split_whitespace().map(setting).collect()
}

fn environment_parser() -> impl TypedValueParser<Value = (&'static str, u8)> {
    PossibleValuesParser::new(ENVIRONMENTS.map(|known| known.0))
        .try_map(|name| ENVIRONMENTS.into_iter().find(|known| known.0 == name).ok_or("no such environment"))
}

/// Runs it on the process's arguments. Like spirv-opt, it says nothing when all is well.
pub fn run(arguments: Vec<OsString>) -> Result {
    let matches = parse(arguments)?;
    let args = Args::from_arg_matches(&matches)?;
    if args.input.is_dir() {
        return Err(Error::usage("a directory needs the `opt` command: eggshade opt DIRECTORY -o DIRECTORY"));
    }
    let mut clock = Clock { last: Instant::now(), reports: args.time_report };
    let jobs = destination::plan(std::slice::from_ref(&args.input), &args.output, Some(Emit::Spirv))?;
    let (job, mut optimizer) = (&jobs[0], Optimizer::new(&args.flags, Some(Emit::Spirv))?);
    optimizer.reading.specialization.defaults = args.set_spec_const_default_value.concat();
    optimizer.reading.specialization.freeze = args.freeze_spec_const;
    clock.lap("load the rules and the cost model");

    let mut program = optimizer.read(job)?;
    if let (Some((environment, last)), Some([_magic, version, ..])) = (args.target_env, program.words())
        && let [_, minor, ..] = version.to_le_bytes()
        && minor > last
    {
        return Err(job.input.error(format!("this is SPIR-V 1.{minor}, and {environment} takes 1.{last} at most")));
    }
    args.adjust(&mut program.write_options);
    clock.lap("read");

    if is_only_housekeeping(&matches) {
        let written = job.input.contained(|| program.unoptimized().map_err(|error| job.input.error(error)))?;
        job.write(Emit::Spirv, &written.bytes)?;
        summary::warn(&job.input.location(), &written.outcome.warnings);
        clock.lap("write");
    } else {
        summary::warn(&job.input.location(), &optimizer.finish(job, &program, None)?.outcome.warnings);
        clock.lap("optimize and write");
    }
    Ok(())
}

impl Args {
    fn adjust(&self, options: &mut WriteOptions) {
        let Unused { bindings, inputs, outputs } = &mut options.strip_unused;
        *bindings &= !self.preserve_bindings;
        for varyings in [inputs, outputs] {
            *varyings = (*varyings || self.remove_unused_interface_variables) && !self.preserve_interface;
        }
        options.max_id_bound = self.max_id_bound;
    }
}

/// `--time-report`.
struct Clock {
    last: Instant,
    reports: bool,
}

impl Clock {
    fn lap(&mut self, step: &str) {
        let elapsed = std::mem::replace(&mut self.last, Instant::now()).elapsed();
        if self.reports {
            output::note(format_args!("{:10.3} ms  {step}", elapsed.as_secs_f64() * 1e3));
        }
    }
}

fn is_only_housekeeping(matches: &ArgMatches) -> bool {
    let command = Args::command();
    let is_given = |arg: &&clap::Arg| matches.value_source(arg.get_id().as_str()) == Some(ValueSource::CommandLine);
    let given = || command.get_arguments().filter(is_given);
    let is_among = |arg: &clap::Arg, names: &[&str]| arg.get_long().is_some_and(|long| names.contains(&long));
    let is_file = |arg: &clap::Arg| arg.is_positional() || arg.get_short() == Some('o');
    let harmless = [&HOUSEKEEPING[..], &NEUTRAL, &passes::ALWAYS_SO].concat();
    given().any(|arg| is_among(arg, &HOUSEKEEPING)) && given().all(|arg| is_file(arg) || is_among(arg, &harmless))
}

fn parse(arguments: Vec<OsString>) -> Result<ArgMatches> {
    let mut expanded = Vec::new();
    for argument in arguments {
        match argument.to_str().and_then(|flag| flag.strip_prefix("-Oconfig=")) {
            Some(path) => expanded.extend(flags_in(path)?),
            None => expanded.push(argument),
        }
    }
    // clap would read these as clusters of one-letter flags.
    let respell = |argument: OsString| match argument.to_str() {
        Some("-Os") => Ok("--small".into()),
        Some(flag) if flag.starts_with("-O") && flag != "-O" => Err(refusal(flag)),
        _ => Ok(argument),
    };
    let arguments = expanded.into_iter().map(respell).collect::<Result<Vec<_>>>()?;
    Args::command().try_get_matches_from(arguments).map_err(|error| {
        match error.get(ContextKind::InvalidArg).map(ToString::to_string) {
            Some(flag) if error.kind() == ErrorKind::UnknownArgument && flag.starts_with('-') => refusal(&flag),
            _ => error.exit(),
        }
    })
}

/// The words of an `-Oconfig` file, which has comments and quotes as a shell has.
fn flags_in(path: &str) -> Result<Vec<OsString>> {
    let text = read_text(path)?.replace('\r', "\n");
    let flags = shlex::split(&text).ok_or_else(|| Error::about(path, "a quote is not closed"))?;
    if flags.iter().any(|flag| flag.starts_with("-Oconfig")) {
        return Err(Error::about(path, "one -Oconfig file cannot name another"));
    }
    Ok(flags.into_iter().map(OsString::from).collect())
}

fn refusal(flag: &str) -> Error {
    let name = flag.trim_start_matches('-');
    if let Some(change) = passes::not_honoured(name) {
        return Error::usage(format!("eggshade has no `{flag}`, which {change}; run spirv-opt with it first"));
    }
    let is_near = |known: &&str| strsim::damerau_levenshtein(name, known) <= MAX_SLIPS;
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
