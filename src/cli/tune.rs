//! The `tune` command.

mod figures;
mod shaders;

use std::path::{Path, PathBuf};

use figures::Figures;
use shaders::{Group, Module, probe_modules};

use super::measure::DeviceArgs;
use super::{Error, Result, output, parallel, table};
use crate::front::spirv;
use crate::pipeline::Options;
use crate::rules::RuleSet;
use crate::target::{Objective, STAGES, Target};
use crate::tools::tune::{self, Accuracy, Form, Readings, Sample};

/// How many of the worst misses are printed.
const WORST_MISSES: usize = 10;

/// Its arguments.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Real shaders, in a folder for each origin
    #[arg(value_name = "DIR", required_unless_present = "average")]
    directory: Option<PathBuf>,

    /// The model to start from: a built-in name, or a path
    #[arg(long, value_name = "T", default_value = "generic")]
    base: String,

    /// Where to write the new model
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,

    /// The prices to fit, and the new model's objective [default: the base model's]
    #[arg(long, value_parser = objective, value_name = "instructions|cycles|size")]
    objective: Option<Objective>,

    /// Take the figures from this file, as `eggshade measure` writes it, and use no device
    #[arg(long, value_name = "FILE", conflicts_with_all = ["device", "timeout", "cache"])]
    csv: Option<PathBuf>,

    /// Also write a page that plots predicted against measured
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,

    /// Fit nothing: write the shaders, their other forms and the probes here, to be measured elsewhere
    #[arg(long, value_name = "DIR", conflicts_with_all = ["output", "csv", "html", "DeviceArgs"])]
    export: Option<PathBuf>,

    /// Measure nothing: give the base model the mean prices of these models
    #[arg(long, value_name = "T,T...", value_delimiter = ',')]
    #[arg(conflicts_with_all = ["directory", "csv", "html", "export", "DeviceArgs"])]
    average: Vec<String>,

    #[command(flatten)]
    device: DeviceArgs,
}

fn objective(name: &str) -> Result<Objective, &'static str> {
    Objective::from_name(name).ok_or("expected instructions, cycles or size")
}

/// Runs it.
pub fn run(args: Args) -> Result {
    let mut base = Target::load(&args.base)?;
    let objective = args.objective.unwrap_or(base.fragment.objective);
    for (stage, _) in STAGES {
        let model = base.model_mut(stage);
        (model.objective, model.weighs_speed) = (objective, model.weighs_speed && args.objective.is_none());
    }
    let Some(directory) = &args.directory else { return average(&args, &base, objective) };
    let groups = shaders::collect(directory)?;
    if let Some(export) = &args.export {
        return export_to(export, &groups, &Options::new(base, RuleSet::builtin()));
    }
    let figures = Figures::open(args.csv.as_deref(), &args.device, objective)?;

    let (mut start, readings) = (base.clone(), read_probes(&figures));
    readings.apply(&mut start);
    let probes = readings.samples(&start);
    let shaders = samples(&groups, &figures, &start)?;
    let mut fitted = tune::fit(&start, objective, &shaders.iter().collect::<Vec<_>>(), &probes);
    fitted.description = figures.description().unwrap_or(fitted.description);

    let before = Accuracy::of(&start, objective, &shaders);
    let after = Accuracy::held_out(&start, objective, &shaders, &probes);
    let margin = tune::margin(&after, start.fragment.margin);
    STAGES.into_iter().for_each(|(stage, _)| fitted.model_mut(stage).margin = margin);
    let other_forms: usize = shaders.iter().map(|shader| shader.forms.len() - 1).sum();
    let mut summary = vec![
        format!("Fitted by `eggshade tune` from `{}`, to {}.", base.name, figures.source()),
        format!("Data: {} shaders, {other_forms} other forms of them, and {} probes.", shaders.len(), readings.0.len()),
        format!("With the base model's prices: {before}."),
        format!("On {}: {after}.", Accuracy::left_out(&shaders)),
    ];
    if objective == Objective::Instructions {
        summary.extend(fit_cycles(&mut fitted, &shaders, &probes));
    }
    if let Some(error) = tune::held_out_register_error(&start, &shaders) {
        fitted = tune::fit_registers(&fitted, &shaders.iter().collect::<Vec<_>>());
        summary.push(format!("Registers, judged in the same way: median error {:.1}%.", 100.0 * error));
    }
    output::write(&args.output, commented(&summary, &fitted))?;
    let misses = table::text(&Accuracy::MISS_COLUMNS, &after.worst_misses(WORST_MISSES));
    output::note(format_args!("{}\n\nThe worst misses:\n{}", summary.join("\n"), misses.trim_end()));
    args.html.map_or(Ok(()), |path| output::write(&path, tune::page(&summary, &after)))
}

/// Fits the cycles too, if the driver gave any. Returns how well.
fn fit_cycles(target: &mut Target, shaders: &[Sample], probes: &[Sample]) -> Option<String> {
    let [shaders, probes] = [shaders, probes].map(|all| all.iter().filter_map(Sample::in_cycles).collect::<Vec<_>>());
    let accuracy = (!shaders.is_empty()).then(|| Accuracy::held_out(target, Objective::Cycles, &shaders, &probes))?;
    *target = tune::fit(target, Objective::Cycles, &shaders.iter().collect::<Vec<_>>(), &probes);
    Some(format!("Cycles of the {} shaders without loops, judged in the same way: {accuracy}.", shaders.len()))
}

fn read_probes(figures: &Figures) -> Readings {
    let probes = tune::all_probes();
    // A device may lack what a probe needs, such as 16-bit floats. The base model then has the say.
    let read = parallel::map("probing", &probes, |probe| {
        let [short, long] = probe_modules(probe).map(|module| figures.of(&module).ok());
        Some((probe.clone(), [short?, long?]))
    });
    Readings(read.into_iter().flatten().collect())
}

/// Warns of each shader that gives no sample.
fn samples(groups: &[Group], figures: &Figures, target: &Target) -> Result<Vec<Sample>> {
    let options = figures.can_measure_anything().then(|| Options::new(target.clone(), RuleSet::builtin()));
    let form = |module: &Module| {
        let measured = figures.of(module)?;
        Form::count(&module.words, target, measured).map_err(|error| Error::about(&module.name, error))
    };
    let results = parallel::map("measuring", groups, |group| {
        group.input.contained(|| {
            let (input, others) = group.modules(options.as_ref())?;
            let mut forms = vec![form(&input)?];
            forms.extend(others.iter().filter_map(|module| form(module).map_err(warn).ok()));
            Ok(Sample { name: input.name, forms })
        })
    });
    let samples: Vec<_> = results.into_iter().filter_map(|result| result.map_err(warn).ok()).collect();
    if samples.is_empty() { Err(Error::failed("no shader has a figure to fit to")) } else { Ok(samples) }
}

fn warn(error: Error) {
    if let Error::Failed(message) = error {
        output::note(format_args!("warning: skipped {message}"));
    }
}

fn export_to(directory: &Path, groups: &[Group], options: &Options) -> Result {
    let shaders = parallel::map("optimizing", groups, |group| group.input.contained(|| group.modules(Some(options))));
    let shaders = shaders.into_iter().filter_map(|result| result.map_err(warn).ok());
    let probes = tune::all_probes();
    for module in shaders
        .flat_map(|(input, others)| others.into_iter().chain([input]))
        .chain(probes.iter().flat_map(probe_modules))
    {
        let path = directory.join(&module.name);
        let folder = path.parent().unwrap_or(directory);
        std::fs::create_dir_all(folder).map_err(|error| Error::about(folder.display(), error))?;
        output::write(&path, spirv::bytes_of(&module.words))?;
    }
    Ok(())
}

fn average(args: &Args, base: &Target, objective: Objective) -> Result {
    let targets = args.average.iter().map(|name| Target::load(name)).collect::<Result<Vec<_>, _>>()?;
    let names: Vec<_> = targets.iter().map(|target| target.name.as_str()).collect();
    let summary = format!(
        "Made by `eggshade tune --average`: the features of `{}`, and the mean {} of {}.",
        base.name,
        objective.name(),
        names.join(", ")
    );
    output::write(&args.output, commented(&[summary], &tune::average(base, objective, &targets)))
}

/// A model's file, under these comments. A name in them cannot end its line.
fn commented(comments: &[String], target: &Target) -> String {
    comments
        .iter()
        .map(|line| format!("# {}\n", line.replace(char::is_control, " ")))
        .chain([target.to_toml()])
        .collect()
}
