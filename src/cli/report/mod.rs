//! The `report` command: two sets of shaders compared, as shader-db does.

mod sheet;
#[cfg(feature = "vulkan")]
mod timed;

use std::fmt::Write;
use std::path::{Path, PathBuf};

use clap::parser::ValueSource;
use clap::{Args as _, FromArgMatches};
use sheet::Sheet;

use super::options::load_target;
use super::show::{ShowArgs, listing};
use super::{Error, Input, OptimizerArgs, Result, inputs, keep_going, parallel};
use crate::diagnostic::{plural, printable};
use crate::egraph::cost;
use crate::ir::Shader;
use crate::target::Objective;
use crate::tools::explore::{self, Comparison};
use crate::tools::page::Page;
use crate::{Options, Program};

const EXAMPLES: &str = "\
Examples:
  eggshade report shaders/ optimized/ --target icl       two directories, as they stand
  eggshade report before.csv after.csv                   the figures of `cost` or `measure`
  eggshade report shaders/                               one directory, and what `opt` makes of it
  eggshade report shaders/ --after '--rules my.rules'    what `opt` makes of it without and with more flags
  eggshade report shaders/ optimized/ --run              their times on the Vulkan device";

/// Each of these is compared if both sides have it.
const USUAL_MEASURES: [&str; 4] = ["instructions", "cycles", sheet::REGISTERS, "time"];
/// A page has the listings of this many of the most helped shaders, and of the most hurt.
const LISTINGS: usize = 5;

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A directory, a shader, or the CSV of `cost` or `measure`
    #[arg(value_name = "BEFORE")]
    first: PathBuf,

    /// The same. Without it, BEFORE is optimized here
    #[arg(value_name = "AFTER")]
    second: Option<PathBuf>,

    /// Optimize the first side, with these flags on top of the others
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true, conflicts_with = "second")]
    before: Option<String>,

    /// Optimize both sides, the second with these flags on top of the others
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true, conflicts_with = "second")]
    after: Option<String>,

    /// Price both sides on this target, and not each on its own
    #[arg(long, value_name = "T")]
    price_on: Option<String>,

    /// The columns to compare [default: those of instructions,cycles,registers,time that both sides have]
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    measure: Vec<String>,

    /// List every program that was helped, hurt, lost or gained
    #[arg(long)]
    each: bool,

    #[command(flatten)]
    show: ShowArgs,

    #[cfg(feature = "vulkan")]
    #[command(flatten)]
    timed: timed::Args,

    #[command(flatten)]
    optimizer: OptimizerArgs,
}

/// How one side's shaders become figures.
struct Treatment {
    /// How they are optimized, if they are.
    optimized: Option<Options>,
    priced: Options,
}

/// One side of the comparison.
struct Side {
    sheet: Sheet,
    /// Where the figures came from, unless that was CSV.
    shaders: Vec<Input>,
    treatment: Treatment,
}

pub fn run(args: Args) -> Result {
    let is_configured = args.before.is_some() || args.after.is_some();
    let first = args.treatment(args.before.as_deref(), is_configured)?;
    let second = args.treatment(args.after.as_deref(), args.second.is_none())?;
    let paths = [&args.first, args.second.as_ref().unwrap_or(&args.first)];
    #[cfg(feature = "vulkan")]
    if let Some(pool) = args.timed.open()? {
        return timed::run(&args, &pool, paths.map(PathBuf::as_path), [first, second]);
    }
    let mut status = Ok(());
    // Two single shaders are compared whatever their names.
    let name = paths.iter().all(|path| !path.is_dir()).then(|| Input::file(paths[0]).name);
    let before = Side::load(paths[0], name.as_deref(), first, &mut status)?;
    let after = Side::load(paths[1], name.as_deref(), second, &mut status)?;

    let mut measures = args.measure.clone();
    if measures.is_empty() {
        let is_there = |&name: &&str| before.sheet.has(name) && after.sheet.has(name);
        measures.extend(USUAL_MEASURES.into_iter().filter(is_there).map(String::from));
        // With none of them, the error names the first.
        measures.extend(measures.is_empty().then(|| USUAL_MEASURES[0].into()));
    }
    let figures = [before.sheet.figures(&measures, &after.sheet)?, after.sheet.figures(&measures, &before.sheet)?];
    if !figures[0].keys().any(|name| figures[1].contains_key(name)) {
        return Err(Error::failed(format!(
            "no shader has the same name in {} and {}",
            paths[0].display(),
            paths[1].display()
        )));
    }
    let comparison = Comparison::new(&measures, figures.each_ref());
    let mut page = args.page(&comparison);
    if args.show.wants_figures() {
        add_listings(&mut page, &comparison, [&before, &after])?;
    }
    args.show.show(&comparison, &page)?;
    status
}

impl Args {
    fn treatment(&self, flags: Option<&str>, is_optimized: bool) -> Result<Treatment> {
        let options = with_flags(&self.optimizer, flags.unwrap_or_default())?.options()?;
        let target = self.price_on.as_deref().map(load_target).transpose()?.map_or(options.target.clone(), Into::into);
        Ok(Treatment { priced: Options { target, ..options.clone() }, optimized: is_optimized.then_some(options) })
    }

    fn empty_page(&self) -> Page {
        let sides =
            [Some(&self.first), self.second.as_ref()].into_iter().flatten().map(|path| path.display().to_string());
        let flags = [("before", &self.before), ("after", &self.after)];
        let flags = flags.into_iter().filter_map(|(side, flags)| Some(format!("{side}: {}", flags.as_ref()?)));
        Page::new(format!("Report on {}", sides.chain(flags).collect::<Vec<_>>().join(", ")))
    }

    fn page(&self, comparison: &Comparison) -> Page {
        let mut page = self.empty_page();
        page.code(summary(comparison, self.each));
        let mut rows = Vec::new();
        for measure in &comparison.measures {
            let percents: Vec<f64> = measure.changes.iter().map(|change| 100.0 * change.relative()).collect();
            let caption = format!("The {} whose {} changed", plural(percents.len(), "program"), measure.name);
            page.histogram(&caption, &format!("change in {}, %", measure.name), &percents);
            rows.extend(measure.changes.iter().zip(percents).map(|(change, percent)| {
                let figures =
                    [change.before, change.after, change.absolute()].map(|figure| (figure as f32).to_string());
                [change.shader.clone(), measure.name.clone()]
                    .into_iter()
                    .chain(figures)
                    .chain([format!("{percent:.2}")])
                    .collect()
            }));
        }
        page.long_table(&["shader", "measure", "before", "after", "change", "percent"], rows);
        page
    }
}

/// `shared`, with the flags of a command line on top: a list grows, and any other setting is replaced.
fn with_flags(shared: &OptimizerArgs, flags: &str) -> Result<OptimizerArgs> {
    let wrong = |cause: &str| Error::usage(format!("in the flags `{flags}`: {}", cause.trim_start_matches("error: ")));
    let words = shlex::split(flags).ok_or_else(|| wrong("a quote is not closed"))?;
    let command = OptimizerArgs::augment_args(clap::Command::new("flags").no_binary_name(true).disable_help_flag(true));
    let first_line = |error: clap::Error| wrong(error.to_string().lines().next().unwrap_or_default());
    let mut matches = command.try_get_matches_from(words).map_err(first_line)?;
    for id in matches.ids().map(|id| id.as_str().to_owned()).collect::<Vec<_>>() {
        if matches.value_source(&id) == Some(ValueSource::DefaultValue) {
            matches.try_clear_id(&id)?;
        }
    }
    let mut merged = OptimizerArgs { rules: Vec::new(), disable: Vec::new(), ..shared.clone() };
    merged.update_from_arg_matches(&matches).map_err(first_line)?;
    merged.rules.splice(..0, shared.rules.iter().cloned());
    merged.disable.extend_from_slice(&shared.disable);
    Ok(merged)
}

impl Treatment {
    fn apply(&self, program: &Program) -> Shader {
        self.optimized.as_ref().map_or_else(|| program.shader().clone(), |options| explore::optimized(program, options))
    }

    /// Whole numbers, as `cost` prints them.
    fn row(&self, name: &str, program: &Program) -> Vec<String> {
        let estimate = cost::estimate(&self.apply(program), &self.priced.target);
        let figures = Objective::ALL.map(|objective| estimate.under(objective)).into_iter().chain([estimate.registers]);
        std::iter::once(name.to_owned()).chain(figures.map(|figure| format!("{figure:.0}"))).collect()
    }
}

impl Side {
    /// `name` is what a single shader is called. A shader that fails is left out, and sets `status`.
    fn load(path: &Path, name: Option<&str>, treatment: Treatment, status: &mut Result) -> Result<Self> {
        let (source, header) =
            (Input::file(path), [&Objective::ALL.map(Objective::name)[..], &[sheet::REGISTERS]].concat());
        if path.is_dir() {
            let shaders = inputs::collect(&[path.into()])?;
            let row = |input: &Input| input.contained(|| Ok(treatment.row(&input.name, &input.program()?)));
            let label = if treatment.optimized.is_some() { "optimizing" } else { "estimating" };
            let (rows, outcome) = keep_going(parallel::map(label, &shaders, row));
            if outcome.is_err() {
                *status = outcome;
            }
            return Ok(Self { sheet: Sheet::new(source, &header, rows), shaders, treatment });
        }
        let bytes = source.read()?;
        match Program::parse(&bytes) {
            Err(crate::Error::UnknownFormat) => {}
            _ if inputs::has_ending(path, "csv") => {}
            Err(error) => return Err(source.refusal(error)),
            Ok(program) => {
                let shader = Input { name: name.unwrap_or(&source.name).into(), ..source.clone() };
                let row = source.contained(|| Ok(treatment.row(&shader.name, &program)))?;
                let sheet = Sheet::new(source, &header, vec![row]);
                // A stream cannot be read again for its listing.
                return Ok(Self { sheet, shaders: Vec::from_iter(path.is_file().then_some(shader)), treatment });
            }
        }
        let sheet = Sheet::parse(source.clone(), &bytes)?;
        if treatment.optimized.is_some() {
            return Err(Error::usage(format!(
                "{}: figures cannot be optimized; give a second set of them",
                source.name
            )));
        }
        Ok(Self { sheet, shaders: Vec::new(), treatment })
    }

    fn listing(&self, name: &str) -> Option<Result<String>> {
        let input = self.shaders.iter().find(|input| input.name == name)?;
        Some(input.contained(|| Ok(listing(&self.treatment.apply(&input.program()?), &self.treatment.priced))))
    }
}

fn summary(comparison: &Comparison, each: bool) -> String {
    let mut text = String::new();
    let lists = [("LOST:  ", &comparison.lost), ("GAINED:", &comparison.gained)];
    if each {
        for measure in &comparison.measures {
            for change in &measure.changes {
                let label = if change.absolute() < 0.0 { "helped:" } else { "HURT:" };
                _ = writeln!(text, "{} {label:9} {change}", measure.name);
            }
        }
        for (label, names) in lists {
            names.iter().for_each(|name| _ = writeln!(text, "{label} {}", printable(name)));
        }
        text += if text.is_empty() { "" } else { "\n" };
    }
    comparison.measures.iter().for_each(|measure| _ = writeln!(text, "{measure}"));
    lists.iter().for_each(|(label, names)| _ = writeln!(text, "{label} {}", names.len()));
    text
}

fn add_listings(page: &mut Page, comparison: &Comparison, sides: [&Side; 2]) -> Result {
    let measure = &comparison.measures[0];
    let helped = measure.changes.iter().filter(|change| change.absolute() < 0.0).take(LISTINGS);
    let hurt = measure.changes.iter().rev().filter(|change| change.absolute() > 0.0).take(LISTINGS);
    for (number, change) in helped.chain(hurt).enumerate() {
        if let [Some(before), Some(after)] = sides.map(|side| side.listing(&change.shader)) {
            page.side_by_side(&format!("Listings of {change}"), &[before?, after?], number == 0);
        }
    }
    Ok(())
}
