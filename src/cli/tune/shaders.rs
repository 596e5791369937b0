//! The modules that `tune` measures, and their names.

use std::path::Path;

use indexmap::{IndexMap, IndexSet};

use crate::cli::measure::module;
use crate::cli::{Input, Result, inputs};
use crate::pipeline::{Options, Scope};
use crate::tools::tune::Probe;

/// `a.spv.form-x.spv` is another form of `a.spv`.
const FORM_MARK: &str = ".form-";

/// The folder that probes are exported to.
const PROBES: &str = "eggshade-probes/";

/// The forms to learn differences from: all that the optimizer can find, and its first stage alone.
const SCOPES: [Scope; 2] = [Scope::Everything, Scope::VectorsOnly];

/// SPIR-V, under the name that a CSV knows it by.
pub struct Module {
    pub name: String,
    pub words: Vec<u32>,
}

/// A shader, and the other forms of it that lie beside it.
pub struct Group {
    pub input: Input,
    others: Vec<Input>,
}

/// The shaders in a directory.
pub fn collect(directory: &Path) -> Result<Vec<Group>> {
    let mut groups = IndexMap::<String, Group>::new();
    // Names are sorted, so a shader comes before its forms.
    for input in inputs::collect(&[directory.to_owned()])?.into_iter().filter(|input| !input.name.starts_with(PROBES)) {
        match input.name.rsplit_once(FORM_MARK).and_then(|(shader, _)| groups.get_mut(shader)) {
            Some(group) => group.others.push(input),
            None => _ = groups.insert(input.name.clone(), Group { input, others: Vec::new() }),
        }
    }
    Ok(groups.into_values().collect())
}

impl Group {
    /// The shader and its other forms. If it has none, and there are `options`, the optimizer makes some.
    pub fn modules(&self, options: Option<&Options>) -> Result<(Module, Vec<Module>)> {
        let read = |input: &Input| Ok(Module { name: input.name.clone(), words: module(input)? });
        let input = read(&self.input)?;
        let others = match options.filter(|_| self.others.is_empty()) {
            Some(options) => optimized(&input, options).map_err(|error| self.input.error(error))?,
            None => self.others.iter().map(read).collect::<Result<_>>()?,
        };
        Ok((input, others))
    }
}

/// The distinct modules that the optimizer makes of one.
fn optimized(input: &Module, options: &Options) -> Result<Vec<Module>, crate::Error> {
    let mut distinct = IndexSet::new();
    for scope in SCOPES {
        let (words, outcome) = crate::optimize(&input.words, &Options { variant: scope.into(), ..options.clone() })?;
        distinct.extend(outcome.changed.contains(&true).then_some(words));
    }
    Ok((1..)
        .zip(distinct)
        .map(|(number, words)| Module { name: format!("{}{FORM_MARK}{number}.spv", input.name), words })
        .collect())
}

/// The shorter and the longer module of a probe.
pub fn probe_modules(probe: &Probe) -> [Module; 2] {
    let [short, long] = probe.modules();
    [("short", short), ("long", long)]
        .map(|(length, words)| Module { name: format!("{PROBES}{}-{length}.spv", probe.name()), words })
}
