//! `opt --bisect`: finding the rewrite that makes a user's test fail.
//!
//! The rewrites of all shaders are numbered in one row. A trial allows the first `n`, writes the results where the
//! user's program reads them, and runs the test.

use std::path::Path;
use std::process::{Command, Stdio};

use super::destination::Job;
use super::opt::Optimizer;
use super::output::{self, is_stream};
use super::{Error, Result, parallel};
use crate::Program;

/// The statuses with which a shell says that it could not run a command.
const NOT_RUN: [i32; 2] = [126, 127];

struct Search<'a> {
    optimizer: &'a Optimizer,
    shaders: Vec<Suspect<'a>>,
    command: &'a str,
    out: &'a Path,
}

struct Suspect<'a> {
    job: &'a Job,
    program: Program,
    /// How many rewrites the shaders before it have.
    first: usize,
    rewrites: usize,
    /// How many of them are in the file that is now written.
    written: usize,
}

impl Suspect<'_> {
    fn share_of(&self, allowed: usize) -> usize {
        allowed.saturating_sub(self.first).min(self.rewrites)
    }
}

pub fn run(optimizer: &Optimizer, jobs: &[Job], command: &str, out: &Path) -> Result {
    if is_stream(out) || jobs.iter().any(Job::is_in_place) {
        return Err(Error::usage(
            "--bisect writes each trial to -o OUT, which must be given and must not be the input",
        ));
    }
    let mut search = Search { optimizer, shaders: Vec::new(), command, out };
    let total = search.load(jobs)?;
    if search.passes(total)? {
        return output::print(format!("The test passes with all {total} rewrites.\n"));
    }
    if !search.passes(0)? {
        return Err(Error::failed(
            "the test fails with no rewrite at all; check it on the input, then try --disable PASS",
        ));
    }
    let (mut good, mut bad) = (0, total);
    while bad - good > 1 {
        let middle = good.midpoint(bad);
        if search.passes(middle)? {
            good = middle;
        } else {
            bad = middle;
        }
    }
    let (shader, rule) = search.blame(bad)?;
    search.write(good)?;
    output::print(format!(
        "The test first fails at rewrite {bad} of {total}: rule {rule}, in {shader}.\n\
         {} now has the rewrites before it. To go on without the rule: --disable {rule}\n",
        out.display()
    ))
}

impl<'a> Search<'a> {
    /// Writes every shader fully optimized, and returns how many rewrites that took.
    fn load(&mut self, jobs: &'a [Job]) -> Result<usize> {
        let optimizer = self.optimizer;
        let loaded = parallel::map("optimizing", jobs, |job| -> Result<_> {
            let program = optimizer.read(job)?;
            Ok((optimizer.finish(job, &program, None)?.outcome.rewrites, program))
        });
        let mut first = 0;
        for (job, result) in jobs.iter().zip(loaded) {
            let (rewrites, program) = result?;
            self.shaders.push(Suspect { job, program, first, rewrites, written: rewrites });
            first += rewrites;
        }
        Ok(first)
    }

    fn write(&mut self, allowed: usize) -> Result {
        let stale: Vec<_> = self.shaders.iter().filter(|shader| shader.written != shader.share_of(allowed)).collect();
        let rewrite = |shader: &&Suspect| {
            self.optimizer.finish(shader.job, &shader.program, Some(shader.share_of(allowed))).map(drop)
        };
        parallel::map("optimizing", &stale, rewrite).into_iter().collect::<Result>()?;
        self.shaders.iter_mut().for_each(|shader| shader.written = shader.share_of(allowed));
        Ok(())
    }

    fn passes(&mut self, allowed: usize) -> Result<bool> {
        self.write(allowed)?;
        // The path goes in as an argument, so the shell never reads it as code. Standard output is for the verdict.
        let mut shell = Command::new("sh");
        shell.args(["-c", self.command, "sh"]).arg(self.out).stdout(Stdio::from(std::io::stderr()));
        let status = shell.status().map_err(|error| Error::about("sh", error))?;
        if status.code().is_some_and(|code| NOT_RUN.contains(&code)) {
            return Err(Error::failed("the shell could not run the test command"));
        }
        output::note(format_args!("{allowed} rewrites: {}", if status.success() { "passes" } else { "fails" }));
        Ok(status.success())
    }

    /// The shader and the rule of a rewrite, counted from 1.
    fn blame(&mut self, rewrite: usize) -> Result<(String, String)> {
        let index = self.shaders.partition_point(|shader| shader.first + shader.rewrites < rewrite);
        let shader = &mut self.shaders[index];
        shader.written = shader.share_of(rewrite);
        let done = self.optimizer.finish(shader.job, &shader.program, Some(shader.written))?;
        Ok((shader.job.input.name.clone(), done.outcome.last_rule.unwrap_or_default()))
    }
}
