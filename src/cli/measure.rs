//! The `measure` command, and the flags of every command that uses a device.

mod timing;

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use indexmap::IndexSet;
pub use timing::{RunArgs, Speedups};

use super::{Error, Input, Result, inputs, keep_going, output, parallel, table};
use crate::target::Objective;
use crate::tools::measure::{self, Cache, Measurement, Pool, Statistic, Vulkan};

/// Its arguments.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// SPIR-V or WGSL files, or directories of them. With --run, two directories are compared
    #[arg(value_name = "INPUT", required_unless_present_any = ["list", "worker"])]
    inputs: Vec<PathBuf>,

    /// Where to write the CSV
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,

    /// List the Vulkan devices
    #[arg(long, conflicts_with = "inputs")]
    list: bool,

    /// Be a worker process
    #[arg(long, hide = true)]
    worker: bool,

    #[command(flatten)]
    device: DeviceArgs,

    #[command(flatten)]
    timing: RunArgs,
}

/// How to use a device. Take them with `#[command(flatten)]`.
#[derive(Clone, Debug, Default, PartialEq, clap::Args)]
#[command(next_help_heading = "Vulkan device")]
pub struct DeviceArgs {
    /// The device, by its number in `eggshade measure --list` or by a part of its name
    #[arg(long, value_name = "DEVICE")]
    device: Option<String>,

    /// The driver's statistic to use as the cost, in place of its usual one
    #[arg(long, value_name = "NAME")]
    statistic: Option<String>,

    /// Stop a shader that takes longer to compile, or to run once [default: 60]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,

    /// Keep the driver's reports in this directory, and use them again
    #[arg(long, value_name = "DIR")]
    cache: Option<PathBuf>,
}

/// The largest real shaders take some seconds.
const TIME_LIMIT: Duration = Duration::from_secs(60);

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or("expected a number of seconds above 0")
}

impl DeviceArgs {
    /// Opens the device, in worker processes that are copies of this program and get these further flags.
    fn pool(&self, flags: Vec<String>) -> Result<Pool> {
        let (program, device) = (std::env::current_exe()?, self.device.clone());
        let worker = move || {
            let mut command = Command::new(&program);
            command
                .args(["measure", "--worker"])
                .args(&flags)
                .args(device.iter().map(|device| format!("--device={device}")));
            command
        };
        let cache = self.cache.clone().map(Cache::open).transpose()?;
        Ok(Pool::start(worker, self.timeout.unwrap_or(TIME_LIMIT), cache)?)
    }

    /// The same, and the figure that stands for an objective, once the driver is seen to report it.
    pub fn open_for(&self, objective: Objective) -> Result<(Pool, Statistic)> {
        let (pool, statistic) = (self.pool(Vec::new())?, self.statistic(objective));
        statistic.total(&pool.measure(&measure::smallest_shader())?).map_err(Error::usage)?;
        Ok((pool, statistic))
    }

    /// The figure that stands for an objective.
    pub fn statistic(&self, objective: Objective) -> Statistic {
        self.statistic.clone().map_or(Statistic::Usual(objective), Statistic::Named)
    }
}

/// Runs it.
pub fn run(args: Args) -> Result {
    if args.worker {
        return Ok(measure::serve(args.device.device.as_deref(), args.timing.workload())?);
    }
    if args.list {
        return list_devices();
    }
    if args.timing.run {
        return time(&args);
    }
    let inputs = inputs::collect(&args.inputs)?;
    let (pool, cost) = match args.device.statistic(Objective::Instructions) {
        Statistic::Named(_) => args.device.open_for(Objective::Instructions)?,
        usual => (args.device.pool(Vec::new())?, usual),
    };
    let results = parallel::map("measuring", &inputs, |input| {
        let measurements = pool.measure(&module(input)?).map_err(|error| input.error(error))?;
        Ok(measurements.into_iter().map(|measurement| (input.name.clone(), measurement)).collect::<Vec<_>>())
    });
    let (measured, status) = keep_going(results);
    let rows = measured.concat();
    let Some((_, first)) = rows.first() else { return status };
    if let Err(missing) = cost.total(std::slice::from_ref(first)) {
        output::note(format_args!("warning: {missing}"));
    }
    output::write(&args.output, csv(&rows, cost)?)?;
    status
}

/// Writes each shader's time, or for two directories its speed-up.
fn time(args: &Args) -> Result {
    let pool = args.timing.pool(&args.device)?;
    let (header, (rows, status)): (&[&str], _) = match &args.inputs[..] {
        [before, after] if before.is_dir() && after.is_dir() => {
            let (speedups, status) = Speedups::measure(&pool, [before, after], |_, input| module(input))?;
            if !speedups.is_empty() {
                output::note(speedups.summary());
            }
            (&timing::SPEEDUP_COLUMNS, (speedups.rows(), status))
        }
        arguments => (&timing::TIME_COLUMNS, timing::time_each(&pool, &inputs::collect(arguments)?)),
    };
    if !rows.is_empty() {
        output::write(&args.output, table::csv(header, &rows)?)?;
    }
    status
}

/// An input as SPIR-V.
pub fn module(input: &Input) -> Result<Vec<u32>> {
    let program = input.contained(|| input.program())?;
    Ok(program.words().ok_or_else(|| input.error("a driver cannot compile NIR text"))?.to_vec())
}

/// The columns that `cost` also has, then the entry point, then all that the driver said.
fn csv(rows: &[(String, Measurement)], cost: Statistic) -> Result<Vec<u8>> {
    let figures = [cost, Statistic::Usual(Objective::Cycles), Statistic::Usual(Objective::Size)];
    let own: IndexSet<&str> = rows.iter().flat_map(|row| row.1.statistics.keys()).map(String::as_str).collect();
    let header =
        ["shader"].into_iter().chain(Objective::ALL.map(Objective::name)).chain(["entry_point", "stage", "width"]);
    let number = |value: Option<f64>| value.map(|value| value.to_string()).unwrap_or_default();
    let cells = |(shader, measurement): &(String, Measurement)| {
        let mut cells = vec![shader.clone()];
        cells.extend(figures.iter().map(|figure| number(figure.find(measurement))));
        cells.extend([measurement.entry_point.clone(), measurement.stage.clone(), measurement.width.to_string()]);
        cells.extend(own.iter().map(|&name| number(measurement.statistics.get(name).copied())));
        cells
    };
    table::csv(&header.chain(own.iter().copied()).collect::<Vec<_>>(), &rows.iter().map(cells).collect::<Vec<_>>())
}

fn list_devices() -> Result {
    let devices = Vulkan::load()?.devices()?;
    if devices.is_empty() {
        return Err(Error::failed("Vulkan finds no device"));
    }
    let row = |(number, device): (usize, measure::DeviceInfo)| {
        vec![number.to_string(), device.name, device.driver, if device.has_statistics { "yes" } else { "no" }.into()]
    };
    let rows: Vec<_> = devices.into_iter().enumerate().map(row).collect();
    output::print(table::text(&["device", "name", "driver", "statistics"], &rows))
}
