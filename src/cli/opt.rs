//! The `opt` command: the main job.

use std::path::PathBuf;

use super::destination::{self, Job};
#[cfg(feature = "vulkan")]
use super::driver::{self, Driver};
use super::{OptimizerArgs, Result, bisect, inputs, keep_going, output, parallel, preshader, summary};
use crate::back::spirv::WriteOptions;
use crate::{Emit, Estimate, Format, Optimized, Options, Outcome, Program, Target};

const EXAMPLES: &str = "\
Examples:
  eggshade opt shader.spv -o shader.opt.spv
  eggshade opt shaders/ -o optimized/ --target rdna2
  eggshade opt shader.spv --emit asm --target hsw
  eggshade opt shader.spv -o game/shader.spv --bisect ./picture-is-right.sh";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A SPIR-V, WGSL or NIR file, `-` for standard input, or a directory
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,

    /// A file, `-` for standard output, or the directory in which to mirror the inputs
    #[arg(short, long, value_name = "OUT", default_value = "-")]
    output: PathBuf,

    /// What to write [default: nir for NIR input, else spirv]
    #[arg(long, value_name = "FORM")]
    emit: Option<Emit>,

    /// Print a line for each shader, with its hash, and the work on uniforms that could move to the CPU
    #[arg(short, long)]
    verbose: bool,

    /// Print only warnings and errors
    #[arg(short, long, conflicts_with = "verbose")]
    quiet: bool,

    /// Find the rewrite that makes a shell command fail. Each trial is written to OUT, which is also the command's $1
    #[arg(long, value_name = "COMMAND", conflicts_with = "preshader")]
    #[cfg_attr(feature = "vulkan", arg(conflicts_with = "driver"))]
    bisect: Option<String>,

    #[command(flatten)]
    flags: Flags,
}

/// The flags that `opt` shares with spirv-opt's calling style.
#[derive(Debug, clap::Args)]
pub struct Flags {
    /// Remove names, source text and line numbers from SPIR-V
    #[arg(long)]
    strip_debug: bool,

    /// Remove non-semantic instructions from SPIR-V
    #[arg(long, alias = "strip-reflect")]
    strip_nonsemantic: bool,

    /// Remove the bindings, push constants and inputs that no code names
    #[arg(long)]
    strip_unused: bool,

    /// Number SPIR-V's ids from 1, without gaps
    #[arg(long)]
    compact_ids: bool,

    /// Put the size of the SPIR-V file first, as -Os does
    #[arg(long)]
    small: bool,

    /// Run each input and its result in the interpreter, and write no result that differs
    #[arg(long)]
    verify: bool,

    #[cfg(feature = "vulkan")]
    #[command(flatten)]
    driver: driver::Args,

    #[command(flatten)]
    optimizer: OptimizerArgs,

    #[command(flatten)]
    reading: inputs::ReadArgs,

    #[command(flatten)]
    preshader: preshader::Files,
}

/// All that is set up once, for any number of shaders.
pub struct Optimizer {
    options: Options,
    write_options: WriteOptions,
    pub reading: crate::ReadOptions,
    emit: Option<Emit>,
    verify: bool,
    files: preshader::Files,
    advises: bool,
    #[cfg(feature = "vulkan")]
    driver: Option<Driver>,
}

/// What is left to say about a shader once it is written.
pub struct Done {
    pub outcome: Outcome,
    hash: String,
    lanes_verified: Option<usize>,
    preshader: preshader::Remarks,
}

impl Optimizer {
    pub fn new(flags: &Flags, emit: Option<Emit>) -> Result<Self> {
        let Flags { strip_debug, strip_nonsemantic, small: for_size, compact_ids, verify, .. } = *flags;
        let strip_unused = crate::Unused { bindings: flags.strip_unused, inputs: flags.strip_unused, outputs: false };
        #[cfg(feature = "vulkan")]
        if flags.driver.driver && emit.is_some_and(|emit| emit != Emit::Spirv) {
            return Err(super::Error::usage("--driver chooses among SPIR-V modules, so it takes no other --emit"));
        }
        let options = Options { preshader: flags.preshader.args.options(), ..flags.optimizer.options()? };
        Ok(Self {
            #[cfg(feature = "vulkan")]
            driver: Driver::open(&flags.driver, &options.target)?,
            options,
            write_options: WriteOptions {
                strip_debug,
                strip_nonsemantic,
                for_size,
                strip_unused,
                compact_ids,
                max_id_bound: None,
            },
            reading: flags.reading.options(emit),
            emit,
            verify,
            files: flags.preshader,
            advises: false,
        })
    }

    /// Reads a job's shader.
    pub fn read(&self, job: &Job) -> Result<Program> {
        let mut program = job.input.contained(|| job.input.program_with(&self.reading))?;
        program.write_options = self.write_options;
        Ok(program)
    }

    /// Optimizes and writes it, with at most `rewrite_limit` rewrites.
    pub fn finish(&self, job: &Job, program: &Program, rewrite_limit: Option<usize>) -> Result<Done> {
        job.input.contained(|| {
            let emit = self.emit.unwrap_or(program.format().default_emit());
            let keeps_format =
                matches!((program.format(), emit), (Format::Spirv, Emit::Spirv) | (Format::Nir, Emit::Nir));
            if !keeps_format && job.is_in_place() {
                return Err(job
                    .input
                    .error("the result is in another language, and would replace it; give another -o"));
            }
            let options = Options { rewrite_limit, ..self.options.clone() };
            let optimized = self.best(program, emit, &options).map_err(|error| job.input.error(error))?;
            let verified = self.verify.then(|| program.verify(&optimized, self.options.float));
            let lanes_verified = verified.transpose().map_err(|mismatch| job.input.error(mismatch))?;
            self.files.write(job, program, emit, &optimized)?;
            let preshader = preshader::Remarks::new(program, &options, &optimized, self.advises);
            Ok(Done { outcome: optimized.outcome, hash: program.shader().hash.clone(), lanes_verified, preshader })
        })
    }

    fn best(&self, program: &Program, emit: Emit, options: &Options) -> Result<Optimized, crate::Error> {
        #[cfg(feature = "vulkan")]
        if let Some(driver) = &self.driver {
            return driver.best(program, options);
        }
        program.optimize(emit, options)
    }
}

pub fn run(args: Args) -> Result {
    args.flags.preshader.check(&args.output, args.emit)?;
    let jobs = destination::plan(&args.inputs, &args.output, args.emit)?;
    let mut optimizer = Optimizer { advises: args.verbose, ..Optimizer::new(&args.flags, args.emit)? };
    if jobs.len() > 1 {
        inputs::share_settings(jobs.iter().map(|job| &job.input), &mut optimizer.reading)?;
    }
    if let Some(command) = &args.bisect {
        return bisect::run(&optimizer, &jobs, command, &args.output);
    }
    let results = parallel::map("optimizing", &jobs, |job| optimizer.finish(job, &optimizer.read(job)?, None));
    let (finished, status) = keep_going(jobs.iter().zip(results).map(|(job, done)| Ok((job, done?))));
    let target = &optimizer.options.target;
    for (job, done) in &finished {
        summary::warn(&job.input.location(), &done.outcome.warnings);
        if !args.quiet && (args.verbose || jobs.len() == 1) {
            output::note(format_args!("{}: {}", job.input.name, describe(done, target)));
        }
    }
    if !args.quiet && jobs.len() > 1 {
        output::note(total(&finished, jobs.len(), target));
    }
    status
}

fn describe(done: &Done, target: &Target) -> String {
    let mut line = summary::change(&done.outcome.before, &done.outcome.after, target);
    if let Some(lanes) = done.lanes_verified {
        line += &format!("; {lanes} values verified");
    }
    if !done.hash.is_empty() {
        line += &format!("; hash {}", done.hash);
    }
    done.preshader.after(line)
}

fn total(finished: &[(&Job, Done)], jobs: usize, target: &Target) -> String {
    let (mut before, mut after) = (Estimate::default(), Estimate::default());
    for (_, done) in finished {
        before += &done.outcome.before;
        after += &done.outcome.after;
    }
    let count = |test: fn(&Done) -> bool| finished.iter().filter(|(_, done)| test(done)).count();
    let changed = count(|done| done.outcome.changed.contains(&true));
    let mut line = format!("{jobs} shaders, {changed} changed: {}", summary::change(&before, &after, target));
    let remarks = [
        (count(|done| done.lanes_verified.is_some_and(|lanes| lanes > 0)), "verified"),
        (count(|done| done.lanes_verified == Some(0)), "with nothing to verify"),
        (count(|done| done.preshader.bytes.is_some()), "with a preshader"),
        (jobs - finished.len(), "failed"),
    ];
    line.extend(remarks.iter().filter(|remark| remark.0 > 0).map(|(count, what)| format!("; {count} {what}")));
    line
}
