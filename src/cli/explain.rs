//! The `explain` command: why a shader changed, or why two expressions are equal.

mod changes;

use std::fmt::Write;
use std::path::{Path, PathBuf};

use super::options::StageName;
use super::show::{ShowArgs, cost_change, listing, report_file};
use super::{Error, Input, OptimizerArgs, Result, summary};
use crate::diagnostic::plural;
use crate::tools::explore::{self, Definition, Equality, Explanation, Meeting, Output, Picture, Rewrite, Rewriting};
use crate::tools::page::{Diagram, Page};
use crate::{Options, Program};

const EXAMPLES: &str = "\
Examples:
  eggshade explain shader.spv --target icl --html why.html
  eggshade explain shader.spv --proof
  eggshade explain '(fsat (fneg (fmul a b)))' --dot | dot -Tsvg > egraph.svg
  eggshade explain '(fneg (fmul a b))' '(fmul a (fneg b))'";

/// A larger picture shows nothing, and takes long to lay out.
const CLASSES_DRAWN: usize = 40;
/// E-graphs with no more operations than this in all are drawn whole. Of larger ones, only the changes are.
const READABLE_NODES: usize = 32;
const EGRAPHS_DRAWN: usize = 6;
/// A step that is longer takes two lines.
const STEP_WIDTH: usize = 80;

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A SPIR-V, WGSL or NIR file, `-` for standard input, or an expression in parentheses
    input: PathBuf,

    /// A second expression: show why the two are equal
    other: Option<String>,

    /// Also show every step from each output's old form to its new one, and draw the whole e-graphs
    #[arg(long)]
    proof: bool,

    /// Write a graph of the changes for Graphviz, with the new forms marked; without FILE, print it instead
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "-", value_parser = dot_file)]
    dot: Option<PathBuf>,

    /// The stage whose costs apply to an expression
    #[arg(long, default_value = "vertex")]
    stage: StageName,

    #[command(flatten)]
    show: ShowArgs,

    #[command(flatten)]
    optimizer: OptimizerArgs,

    #[command(flatten)]
    preshader: super::preshader::Args,
}

fn is_expression(argument: &Path) -> bool {
    argument.to_string_lossy().trim_start().starts_with(['(', ';']) && !argument.exists()
}

fn dot_file(text: &str) -> Result<PathBuf, &'static str> {
    if is_expression(Path::new(text)) { Err("put `--dot` after the expressions") } else { report_file(text) }
}

pub fn run(args: Args) -> Result {
    let (options, text) = (args.optimizer.options()?, args.input.to_string_lossy());
    if let Some(other) = &args.other {
        if args.input.is_file() && Program::parse(&Input::file(&args.input).read()?).is_ok() {
            return Err(Error::usage("`explain` takes one shader, or two expressions; `report` compares shaders"));
        }
        let equality = explore::explain_equality([&text, other], args.stage.into(), &options)?;
        return args.finish(
            &equality,
            equality_page([&text, other], &equality),
            std::slice::from_ref(&equality.picture),
        );
    }
    if args.input.is_dir() {
        return Err(Error::usage("`explain` takes one shader; `rules stats` and `report` take a directory"));
    }
    let input = Input::file(&args.input);
    let program =
        if is_expression(&args.input) { Program::expression(&text, args.stage.into())? } else { input.program()? };
    let mut explanation = input.contained(|| Ok(explore::explain(&program, &options)))?;
    summary::warn(&input.name, &explanation.warnings);
    let mut page = shader_page(&input.name, &explanation, &options);
    let nodes = explanation.pictures.iter().flat_map(|picture| &picture.diagram.boxes).map(Vec::len).sum::<usize>();
    let graph = (!args.proof && nodes > READABLE_NODES).then(|| changes::diagram(&explanation.changes));
    if let Some(graph) = graph.as_ref().filter(|_| args.show.wants_figures()) {
        page.diagram("The largest changes. The new form of each is blue.", graph);
    }
    explanation.uniform_work = input.contained(|| args.preshader.explain(&program, &options, &mut page))?;
    if args.proof {
        add_proofs(&mut page, &explanation);
    }
    if args.show.wants_figures() {
        let listings = [program.shader(), &explanation.shader].map(|shader| listing(shader, &options));
        page.side_by_side("The listing, before and after", &listings, true);
    }
    match graph {
        Some(graph) => args.show.show_with_dot(&explanation, &page, args.dot.as_deref(), || graph),
        None => args.finish(&explanation, page, &explanation.pictures),
    }
}

impl Args {
    fn finish(&self, data: &impl serde::Serialize, mut page: Page, pictures: &[Picture]) -> Result {
        let drawn = if self.show.wants_figures() { EGRAPHS_DRAWN } else { 0 };
        for Picture { title, diagram } in pictures.iter().take(drawn) {
            let (classes, marked) = (diagram.boxes.len(), if self.other.is_some() { "written" } else { "chosen" });
            let part =
                if classes > CLASSES_DRAWN { format!(", {CLASSES_DRAWN} of {classes} classes") } else { String::new() };
            let caption = format!("The e-graph ({title}{part}). A box is a class, and the {marked} nodes are blue.");
            page.diagram(&caption, &diagram.first(CLASSES_DRAWN));
        }
        self.show.show_with_dot(data, &page, self.dot.as_deref(), || {
            let mut all = Diagram::default();
            pictures.iter().for_each(|picture| all.append(&picture.diagram));
            all
        })
    }
}

fn shader_page(name: &str, explanation: &Explanation, options: &Options) -> Page {
    let mut page = Page::new(format!("Why {name} changed"));
    page.text(format!("{} on {}", cost_change([explanation.before, explanation.after]), options.target.name));
    if !explanation.passes.is_empty() {
        page.text(format!("Passes that changed its shape: {}.", explanation.passes.join(", ")));
    }
    if explanation.undefs_chosen > 0 {
        page.text(format!("A value was chosen for {}, before any rule.", plural(explanation.undefs_chosen, "undef")));
    }
    changes::add_to(&mut page, &explanation.changes);
    if explanation.put_back > 0 {
        page.text(format!(
            "Left as written, since rewriting gains too little: {}.",
            plural(explanation.put_back, "output")
        ));
    }
    if explanation.exhausted {
        page.text("A budget ended the search; a higher --effort may find more.");
    }
    page
}

fn add_proofs(page: &mut Page, explanation: &Explanation) {
    let several_functions = explanation.shader.functions.len() > 1;
    let title = |output: &Output| {
        if several_functions { format!("{}: {}", output.function, output.name) } else { output.name.clone() }
    };
    let row = |output: &Output| {
        let costs = output.costs.map(|[old, new]| [old.instructions, new.instructions, old.cycles, new.cycles]);
        let steps = output.stages.iter().map(|stage| stage.steps.len()).sum::<usize>();
        let figures = (0..4).map(|at| costs.map(|costs| format!("{:.0}", costs[at])).unwrap_or_default());
        [title(output), steps.to_string()].into_iter().chain(figures).collect()
    };
    let header = ["output", "steps", "instructions before", "instructions after", "cycles before", "cycles after"];
    page.long_table(&header, explanation.outputs.iter().map(row).collect());
    for output in &explanation.outputs {
        let costs = output.costs.map(|costs| format!(" (alone: {})", cost_change(costs))).unwrap_or_default();
        let is_staged = output.stages.iter().any(|stage| stage.stage != "lanes");
        page.heading(title(output) + &costs)
            .code(String::from_iter(output.stages.iter().map(|stage| rewriting(stage, is_staged))));
    }
}

fn rewriting(rewriting: &Rewriting, is_staged: bool) -> String {
    let stage = if is_staged { format!("  on {}:\n", rewriting.stage) } else { String::new() };
    let shared = if rewriting.shares_steps { "    (with steps shown above)\n" } else { "" };
    let (steps, names) = (steps(&rewriting.steps), definitions(&rewriting.definitions));
    format!("{stage}  before  {}\n{shared}{steps}  after   {}\n{names}", rewriting.before, rewriting.after)
}

fn steps(steps: &[Rewrite]) -> String {
    let label = |step: &Rewrite| if step.backward { format!("{}, reversed", step.rule) } else { step.rule.into() };
    let width = steps.iter().map(|step| label(step).chars().count()).max().unwrap_or(0);
    let mut text = String::new();
    for step in steps {
        let gap = if step.from.len() + step.to.len() > STEP_WIDTH {
            format!("\n    {:width$}   ", "")
        } else {
            String::new()
        };
        _ = writeln!(text, "    {:width$}  {}{gap} => {}", label(step), step.from, step.to);
    }
    text
}

fn definitions(definitions: &[Definition]) -> String {
    let labels = std::iter::once("where").chain(std::iter::repeat(""));
    labels
        .zip(definitions)
        .map(|(label, Definition { name, value })| format!("  {label:6}  {name} = {value}\n"))
        .collect()
}

fn equality_page(texts: [&str; 2], equality: &Equality) -> Page {
    let mut page = Page::new(format!("{} and {}", texts[0], texts[1]));
    let effort = format!("{} and {}", plural(equality.rounds as usize, "round"), plural(equality.nodes, "node"));
    let needs = if equality.needs.is_empty() { "no float freedom".into() } else { equality.needs.join(", ") };
    page.text(match equality.meeting {
        Meeting::Equal if equality.steps.is_empty() => "They are the same, up to the order of operands.".into(),
        Meeting::Equal => format!("They are equal in {}, using {needs}.", plural(equality.steps.len(), "step")),
        Meeting::Saturated => {
            format!("They never met. No budget ran out: the rules had no more to add after {effort}.")
        }
        Meeting::OutOfRounds => {
            format!("They never met. The budget of rounds ran out after {effort}; --effort raises it.")
        }
        Meeting::OutOfNodes => {
            format!("They never met. The budget of nodes ran out after {effort}; --effort raises it.")
        }
        Meeting::Inconsistent => {
            format!("Nothing is proved: after {effort}, float rules had made two constants equal.")
        }
    });
    if !equality.steps.is_empty() {
        page.code(steps(&equality.steps) + &definitions(&equality.definitions));
    }
    let row = |(number, step): (usize, &Rewrite)| {
        let direction = if step.backward { "reversed" } else { "forward" };
        [&number.to_string(), step.rule, direction, &step.from, &step.to].map(str::to_owned).to_vec()
    };
    page.long_table(&["step", "rule", "direction", "from", "to"], (1..).zip(&equality.steps).map(row).collect());
    page
}
