//! `--run`: timing shaders on the device, alone or in pairs.

use std::collections::HashMap;
use std::path::Path;

use serde::Serialize;

use super::{DeviceArgs, module};
use crate::cli::{Error, Input, Result, inputs, keep_going, output, parallel};
use crate::diagnostic::plural;
use crate::tools::explore::mean_interval;
use crate::tools::measure::{self, Agreement, Estimated, Pool, Timing, Workload};
use crate::tools::page::Page;

/// The columns of [`time_each`]'s rows, and of [`Speedups::rows`].
pub const TIME_COLUMNS: [&str; 6] = ["shader", "time", "time_low", "time_high", "entry_point", "stage"];
pub const SPEEDUP_COLUMNS: [&str; 9] =
    ["shader", "entry_point", "stage", "before", "after", "speedup", "speedup_low", "speedup_high", "outputs"];

/// Large enough for a loop to repeat, and small enough for four nested ones to end.
const USUAL_INTEGERS: u32 = 8;

/// The flags that ask for shaders to be run. Take them with `#[command(flatten)]`, beside [`DeviceArgs`].
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Timing")]
pub struct RunArgs {
    /// Run the shaders on the device, on seeded data, and use their times
    #[arg(long, conflicts_with_all = ["statistic", "cache"])]
    pub run: bool,

    /// Chooses the data [default: 0]
    #[arg(long, value_name = "N", requires = "run")]
    seed: Option<u64>,

    /// The largest integer in the data, which bounds loops and indices [default: 8]
    #[arg(long, value_name = "N", requires = "run", value_parser = clap::value_parser!(u32).range(1..))]
    integers: Option<u32>,

    /// Each draw or dispatch has N by N invocations [default: 256, or 64 on a CPU]
    #[arg(long, value_name = "N", requires = "run", value_parser = clap::value_parser!(u32).range(2..=1024))]
    side: Option<u32>,
}

impl RunArgs {
    /// The data to run shaders on, if they are to be run.
    pub fn workload(&self) -> Option<Workload> {
        let (seed, integers) = (self.seed.unwrap_or(0), self.integers.unwrap_or(USUAL_INTEGERS));
        self.run.then_some(Workload { seed, integers, side: self.side })
    }

    /// Opens the device, to run shaders on it.
    pub fn pool(&self, device: &DeviceArgs) -> Result<Pool> {
        let flags =
            [("seed", self.seed), ("integers", self.integers.map(u64::from)), ("side", self.side.map(u64::from))];
        let flags = flags.into_iter().filter_map(|(name, value)| Some(format!("--{name}={}", value?)));
        device.pool(flags.chain(["--run".to_owned()]).collect())
    }
}

/// One entry point of two modules, compared.
#[derive(Debug, Serialize)]
struct Speedup {
    shader: String,
    entry_point: String,
    stage: String,
    /// In nanoseconds an invocation.
    before: Estimated,
    after: Estimated,
    speedup: Estimated,
    outputs: Option<Agreement>,
}

/// Two sets of shaders, compared by running them.
#[derive(Debug, Serialize)]
pub struct Speedups {
    device: String,
    shaders: Vec<Speedup>,
    /// The names that only one of the sets has.
    unpaired: Vec<String>,
}

/// A row for each entry point of each shader, and the status with which to end.
pub fn time_each(pool: &Pool, inputs: &[Input]) -> (Vec<Vec<String>>, Result) {
    in_turn(inputs, |input| {
        let row = |timing: Timing| {
            let times = cells(timing.time(0));
            [input.name.clone()].into_iter().chain(times).chain([timing.entry_point, timing.stage]).collect()
        };
        Ok(pool.time(&module(input)?, None).map_err(|error| input.error(error))?.into_iter().map(row).collect())
    })
}

/// One at a time, since on a software device other work would be timed too.
fn in_turn<T, R>(items: &[T], work: impl Fn(&T) -> Result<Vec<R>>) -> (Vec<R>, Result) {
    let bar = parallel::progress("timing", items.len());
    let results: Vec<_> = bar.wrap_iter(items.iter()).map(work).collect();
    bar.finish_and_clear();
    let (results, status) = keep_going(results);
    (results.into_iter().flatten().collect(), status)
}

fn cells(Estimated { value, low, high }: Estimated) -> [String; 3] {
    [value, low, high].map(|figure| format!("{figure:.4}"))
}

impl Speedups {
    /// Times the shaders of one name in two directories, or two single shaders. `load` gives the module of an input
    /// on side 0 or 1. Outputs that differ are reported, and set the status as a shader that fails does.
    pub fn measure(
        pool: &Pool,
        paths: [&Path; 2],
        load: impl Fn(usize, &Input) -> Result<Vec<u32>>,
    ) -> Result<(Self, Result)> {
        let (first, mut second) = (inputs::collect(&[paths[0].into()])?, inputs::collect(&[paths[1].into()])?);
        if paths.iter().all(|path| !path.is_dir()) {
            second[0].name.clone_from(&first[0].name);
        }
        let mut partners: HashMap<&str, &Input> = second.iter().map(|input| (&*input.name, input)).collect();
        let (mut pairs, mut unpaired) = (Vec::new(), Vec::new());
        for input in &first {
            // `opt` writes `a.wgsl` as `a.spv`, or as `a.wgsl.spv` if that name is taken.
            let (name, mut names) = (Path::new(&input.name), vec![input.name.clone()]);
            if inputs::has_ending(name, "wgsl") {
                names.extend(
                    [name.with_added_extension("spv"), name.with_extension("spv")]
                        .map(|path| path.display().to_string()),
                );
            }
            match names.iter().find_map(|name| partners.remove(&**name)) {
                Some(partner) => pairs.push([input, partner]),
                None => unpaired.push(input.name.clone()),
            }
        }
        unpaired
            .extend(second.iter().filter(|input| partners.contains_key(&*input.name)).map(|input| input.name.clone()));
        if pairs.is_empty() {
            let [first, second] = paths.map(Path::display);
            return Err(Error::failed(format!("no shader has the same name in {first} and {second}")));
        }
        let (shaders, mut status) = in_turn(&pairs, |pair| {
            let timings = pool.time(&load(0, pair[0])?, Some(&load(1, pair[1])?)).map_err(|error| match &error {
                measure::Error::During(step, _) => pair[step.module].error(error),
                _ => pair[0].error(error),
            })?;
            Ok(timings.into_iter().map(|timing| Speedup::new(&pair[0].name, timing)).collect())
        });
        for Speedup { shader, entry_point, outputs, .. } in &shaders {
            if let Some(outputs @ Agreement::Differ(_)) = outputs {
                Error::about(shader, format_args!("the outputs of {entry_point:?} {outputs}")).report();
                status = Err(Error::Reported);
            }
        }
        if !unpaired.is_empty() {
            output::note(format_args!(
                "warning: only one side has {}, such as {:?}",
                plural(unpaired.len(), "shader"),
                unpaired[0]
            ));
        }
        let device = format!("{}, {}", pool.device().name, pool.device().driver);
        Ok((Self { device, shaders, unpaired }, status))
    }

    pub fn rows(&self) -> Vec<Vec<String>> {
        let row = |own: &Speedup| {
            let ([before, ..], [after, ..]) = (cells(own.before), cells(own.after));
            let start = [own.shader.clone(), own.entry_point.clone(), own.stage.clone(), before, after];
            let outputs = own.outputs.as_ref().map(Agreement::to_string).unwrap_or_default();
            start.into_iter().chain(cells(own.speedup)).chain([outputs]).collect()
        };
        self.shaders.iter().map(row).collect()
    }

    /// The mean, and how many shaders are faster, slower and different.
    pub fn summary(&self) -> String {
        let count = |test: fn(&Speedup) -> bool| self.shaders.iter().filter(|&own| test(own)).count();
        let (faster, slower) = (count(|own| own.speedup.low > 1.0), count(|own| own.speedup.high < 1.0));
        let agree = count(|own| own.outputs == Some(Agreement::Agree));
        let differ = count(|own| matches!(own.outputs, Some(Agreement::Differ(_))));
        let (all, logarithms) =
            (self.shaders.len(), Vec::from_iter(self.shaders.iter().map(|own| own.speedup.value.ln())));
        let mean = (logarithms.iter().sum::<f64>() / all.max(1) as f64).exp();
        let interval = mean_interval(&logarithms)
            .map(|[low, high]| format!(", 95% interval {:.3} to {:.3}", low.exp(), high.exp()));
        [
            format!("timed {} on {}", plural(all, "entry point"), self.device),
            format!("mean speed-up: {mean:.3}{}", interval.unwrap_or_default()),
            format!("faster: {faster}, slower: {slower}, no clear change: {}", all - faster - slower),
            format!("outputs agree: {agree}, differ: {differ}, unknown: {}", all - agree - differ),
        ]
        .join("\n")
    }

    pub fn add_to(&self, page: &mut Page) {
        let percents: Vec<f64> = self.shaders.iter().map(|own| 100.0 * (1.0 / own.speedup.value - 1.0)).collect();
        page.text("Times are in nanoseconds an invocation. A speed-up above 1 is a gain; its interval holds with 95% confidence.");
        page.table(&SPEEDUP_COLUMNS, self.rows()).code(self.summary());
        page.histogram("The change in each entry point's time", "change in time, %", &percents);
    }

    pub fn is_empty(&self) -> bool {
        self.shaders.is_empty()
    }
}

impl Speedup {
    fn new(shader: &str, timing: Timing) -> Self {
        let (before, after, speedup) = (timing.time(0), timing.time(1), timing.speedup());
        let Timing { entry_point, stage, agreement: outputs, .. } = timing;
        Self { shader: shader.into(), entry_point, stage, before, after, speedup, outputs }
    }
}
