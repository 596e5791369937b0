//! eggshade beside `spirv-opt -O`, one process a file, as a build runs them.
//!
//! `cargo bench --bench versus -- DIRECTORY`, with `spirv-opt` on `PATH`. The default is `examples/shaders`.

mod common;

use std::error::Error;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use nix::sys::resource::{UsageWho, getrusage};

/// Each file's time is the least of this many runs, which takes out the noise of other processes.
const RUNS: usize = 3;

/// Milliseconds from start to exit.
fn time(program: &str, input: &Path, output: &Path) -> Result<f64, Box<dyn Error>> {
    let mut command = Command::new(program);
    command.args(["-O", "--skip-validation"]).arg(input).arg("-o").arg(output).stderr(Stdio::null());
    let started = Instant::now();
    let status = command.status().map_err(|error| format!("cannot run {program}: {error}"))?;
    if !status.success() {
        return Err(format!("{program} failed on {}", input.display()).into());
    }
    Ok(started.elapsed().as_secs_f64() * 1e3)
}

fn main() -> Result<(), Box<dyn Error>> {
    let files = common::modules()?;
    let scratch = tempfile::tempdir()?;
    let output = scratch.path().join("out.spv");
    let programs = [("eggshade", env!("CARGO_BIN_EXE_eggshade")), ("spirv-opt", "spirv-opt")];

    // The kernel keeps one peak for all children, so eggshade's is read before spirv-opt has run.
    files.iter().try_for_each(|file| time(programs[0].1, file, &output).map(drop))?;
    let peak_kilobytes = getrusage(UsageWho::RUSAGE_CHILDREN)?.max_rss();

    let mut times = [vec![f64::INFINITY; files.len()], vec![f64::INFINITY; files.len()]];
    for (index, file) in (0..RUNS).flat_map(|_| files.iter().enumerate()) {
        for ((_, program), times) in programs.iter().zip(&mut times) {
            times[index] = times[index].min(time(program, file, &output)?);
        }
    }
    println!("{} files; eggshade's peak memory is {} MB", files.len(), peak_kilobytes / 1024);
    for ((name, _), mut times) in programs.into_iter().zip(times) {
        times.sort_by(f64::total_cmp);
        let (total, median, slowest) = (times.iter().sum::<f64>(), times[times.len() / 2], times[times.len() - 1]);
        println!("{name:>9}: total {total:8.0} ms, median {median:5.2} ms, slowest {slowest:6.0} ms");
    }
    Ok(())
}
