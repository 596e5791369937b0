//! The `targets` command.

use indexmap::{IndexMap, IndexSet};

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

/// The name of a setting, and its two values.
type Difference = (String, [String; 2]);

/// A row for each setting that differs, with the stages that share that difference.
fn compare(names: [&str; 2], targets: [Target; 2]) -> String {
    let mut differences = IndexMap::<Difference, Vec<&str>>::new();
    let mut places = IndexSet::new();
    for (stage, stage_name) in STAGES {
        let settings = targets.each_ref().map(|target| IndexMap::<_, _>::from_iter(target.model(stage).settings()));
        places.extend(settings.iter().flat_map(IndexMap::keys).cloned());
        for name in &places {
            // Only a price for one bit size can be missing.
            let values = settings.each_ref().map(|settings| settings.get(name).map_or("-".into(), cell));
            if values[0] != values[1] {
                differences.entry((name.clone(), values)).or_default().push(stage_name);
            }
        }
    }
    if differences.is_empty() {
        return format!("{} and {} have the same settings\n", names[0], names[1]);
    }
    differences.sort_by_cached_key(|(name, _), _| places.get_index_of(name));
    let row = |((name, [first, second]), stages): (Difference, Vec<&str>)| {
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
