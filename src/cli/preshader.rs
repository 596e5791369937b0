//! The preshader's flags, and its files beside a result.

use std::path::Path;

use super::destination::Job;
use super::output::is_stream;
use super::{Error, Result, summary};
use crate::diagnostic::printable;
use crate::tools::page::Page;
use crate::{Advice, Emit, Optimized, Options, Preshader, PreshaderOptions, Program};

/// What a result's name gains for the description, the C header and the Rust source.
const SUFFIXES: [&str; 3] = [".preshader.json", ".preshader.h", ".preshader.rs"];

/// The flags that make a preshader. Take them with `#[command(flatten)]`.
#[derive(Clone, Copy, Debug, clap::Args)]
#[group(id = "preshader-flags")]
#[command(next_help_heading = "Preshader")]
pub struct Args {
    /// Move arithmetic on uniforms to a function for the CPU, which fills one more uniform block at this place
    #[arg(long, value_name = "SET:BINDING")]
    preshader: Option<PreshaderOptions>,

    /// The most bytes that block may have
    #[arg(long, value_name = "BYTES", requires = "preshader", default_value_t = PreshaderOptions::DEFAULT_MAX_BYTES)]
    #[arg(value_parser = size_parser())]
    preshader_size: u32,
}

fn size_parser() -> clap::builder::RangedI64ValueParser<u32> {
    let (least, most) = PreshaderOptions::SIZES.into_inner();
    clap::value_parser!(u32).range(i64::from(least)..=i64::from(most))
}

impl Args {
    pub fn options(self) -> Option<PreshaderOptions> {
        self.preshader.map(|place| PreshaderOptions { max_bytes: self.preshader_size, ..place })
    }

    /// Adds to `explain`'s page what could move to the CPU, and with `--preshader` the result and its function.
    pub fn explain(self, program: &Program, options: &Options, page: &mut Page) -> Result<Option<Advice>> {
        let options = Options { preshader: self.options(), ..options.clone() };
        let advice = program.preshader_advice(&options);
        if let Some(advice) = &advice {
            page.heading("Work that the CPU could do once").code(format!("{advice}\n"));
        }
        if options.preshader.is_some() {
            let Optimized { outcome, preshader, .. } = program.optimize(program.format().default_emit(), &options)?;
            page.heading("With --preshader");
            match preshader {
                Some(preshader) => page
                    .text(summary::change(&outcome.before, &outcome.after, &options.target))
                    .code(values(&preshader)),
                None => page.text("The shader gains too little, and gets no preshader."),
            };
        }
        Ok(advice)
    }
}

/// The flags of a command that writes the preshader down.
#[derive(Clone, Copy, Debug, clap::Args)]
pub struct Files {
    #[command(flatten)]
    pub args: Args,

    /// Write the function as Rust too, beside its C header and its description
    #[arg(long, requires = "preshader")]
    preshader_rust: bool,
}

impl Files {
    /// Refuses to write a module where nothing can lie beside it.
    pub fn check(self, output: &Path, emit: Option<Emit>) -> Result {
        match self.args.preshader.is_some() && emit.is_none_or(is_module) && is_stream(output) {
            true => {
                Err(Error::usage("--preshader writes files beside the result, so it needs -o FILE or -o DIRECTORY"))
            }
            false => Ok(()),
        }
    }

    /// Writes a result with its preshader, and removes the files of an earlier one.
    pub fn write(self, job: &Job, program: &Program, emit: Emit, optimized: &Optimized) -> Result {
        let is_file = !is_stream(&job.output) && (job.output.is_file() || !job.output.exists());
        self.check(&job.output, Some(emit))?;
        let keeps_own = job.is_in_place() && has_preshader(job, program);
        if keeps_own && optimized.preshader.is_some() {
            return Err(job.input.error("it has a preshader already, which a second would replace; give another -o"));
        }
        job.write(emit, &optimized.bytes)?;
        if keeps_own || !is_file {
            return Ok(());
        }
        let stem = job.output.file_stem().unwrap_or_default().to_string_lossy();
        let preshader = optimized.preshader.clone().filter(|_| is_module(emit)).map(|preshader| preshader.named(&stem));
        let rust = preshader.as_ref().filter(|_| self.preshader_rust).map(Preshader::to_rust);
        let texts = [preshader.as_ref().map(Preshader::to_json), preshader.as_ref().map(Preshader::to_c), rust];
        let write =
            |(suffix, text): (&str, &Option<String>)| job.write_beside(suffix, text.as_deref().map(str::as_bytes));
        SUFFIXES.into_iter().zip(&texts).try_for_each(write).inspect_err(|_| {
            // The first failure is the one to report. What must not stay is a file of the old result.
            SUFFIXES.into_iter().for_each(|suffix| _ = job.write_beside(suffix, None));
        })
    }
}

/// Whether a result is one that an application runs, and not a listing.
fn is_module(emit: Emit) -> bool {
    matches!(emit, Emit::Spirv | Emit::Wgsl)
}

/// A line for each value of the block, after its offset.
fn values(preshader: &Preshader) -> String {
    preshader.values().iter().map(|value| format!("{:5}  {}\n", value.offset, printable(&value.meaning))).collect()
}

/// Whether the input reads the block of the preshader that lies beside it.
fn has_preshader(job: &Job, program: &Program) -> bool {
    let mut path = job.output.clone();
    path.as_mut_os_string().push(SUFFIXES[0]);
    let preshader = std::fs::read_to_string(path).ok().and_then(|text| Preshader::from_json(&text).ok());
    let place = preshader.map(|preshader| PreshaderOptions::new(preshader.output().set, preshader.output().binding));
    place.is_some_and(|place| place.require_free(program.words().unwrap_or_default()).is_err())
}

/// What `opt` says of one shader's work on uniforms.
pub struct Remarks {
    /// The size of its preshader's block.
    pub bytes: Option<u32>,
    advice: Option<Advice>,
}

impl Remarks {
    /// Advice is found only if it is `wanted`, since that takes longer than optimizing.
    pub fn new(program: &Program, options: &Options, optimized: &Optimized, wanted: bool) -> Self {
        let bytes = optimized.preshader.as_ref().map(|preshader| preshader.output().size);
        let advises = wanted && options.preshader.is_none();
        Self { bytes, advice: advises.then(|| program.preshader_advice(options)).flatten() }
    }

    /// The shader's line, and then these.
    pub fn after(&self, line: String) -> String {
        let block = self.bytes.map(|bytes| format!("; a preshader fills {bytes} bytes"));
        let advice = self.advice.as_ref().map(|advice| format!("\n{advice}").replace('\n', "\n  "));
        [line].into_iter().chain(block).chain(advice).collect()
    }
}
