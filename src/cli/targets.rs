//! The `targets` command.

use super::{Result, output, table};
use crate::target::{STAGES, Target};

/// Its arguments.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Print this model in full, as a file to start from: a built-in name, or a path
    #[arg(value_name = "T")]
    target: Option<String>,

    /// Print only the settings in which this model differs from the first
    #[arg(value_name = "OTHER")]
    other: Option<String>,
}

/// Runs it.
pub fn run(args: Args) -> Result {
    output::print(match (&args.target, &args.other) {
        (Some(first), Some(second)) => compare([first, second], [Target::load(first)?, Target::load(second)?]),
        (Some(name), None) => Target::load(name)?.to_toml(),
        (None, _) => list(),
    })
}

fn list() -> String {
    let targets = Target::builtin_names().filter_map(Target::builtin);
    table::text(
        &["target", "hardware"],
        &targets.map(|target| vec![target.name, target.description]).collect::<Vec<_>>(),
    )
}

/// The place and name of a setting, and its two values.
type Difference = (usize, String, [String; 2]);

/// A row for each setting that differs, with the stages that share that difference.
fn compare(names: [&str; 2], targets: [Target; 2]) -> String {
    let mut differences = indexmap::IndexMap::<Difference, Vec<&str>>::new();
    for (stage, stage_name) in STAGES {
        let [first, second] = targets.each_ref().map(|target| target.model(stage).settings());
        for (place, ((name, first), (_, second))) in first.into_iter().zip(second).enumerate() {
            let values = [first, second].map(|value| cell(&value));
            if values[0] != values[1] {
                differences.entry((place, name, values)).or_default().push(stage_name);
            }
        }
    }
    if differences.is_empty() {
        return format!("{} and {} have the same settings\n", names[0], names[1]);
    }
    differences.sort_by(|a, _, b, _| a.0.cmp(&b.0));
    let row = |((_, name, [first, second]), stages): (Difference, Vec<&str>)| {
        vec![name, if stages.len() == STAGES.len() { "all".into() } else { stages.join(", ") }, first, second]
    };
    table::text(&["setting", "stages", names[0], names[1]], &differences.into_iter().map(row).collect::<Vec<_>>())
}

fn cell(value: &toml::Value) -> String {
    match value {
        // Through `f32`, a product such as 1.2 * 3 prints as 3.6.
        toml::Value::Float(price) => (*price as f32).to_string(),
        other => other.to_string().replace('"', ""),
    }
}
