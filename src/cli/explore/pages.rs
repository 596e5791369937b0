//! What the rule commands say.

use serde::Serialize;

use crate::Target;
use crate::cli::show::cost_change;
use crate::diagnostic::plural;
use crate::rules::{Rule, freedom_names};
use crate::tools::explore::{
    Ablation, Cost, Derived, Enabling, Pair, Relations, RuleStatistics, Statistics, Trace, Undoing, Worth,
};
use crate::tools::page::Page;

/// More arrows make a picture that nobody can follow. `--only` and `--dot` give the rest.
const ARROWS_DRAWN: usize = 30;
/// Names in a list are wrapped at this width.
const LINE_WIDTH: usize = 110;

/// One rule of `rules list`.
#[derive(Serialize)]
pub struct Listed {
    rule: String,
    file: String,
    line: usize,
    needs: Vec<String>,
    text: String,
}

impl From<&Rule> for Listed {
    fn from(rule: &Rule) -> Self {
        let (needs, text) = (freedom_names(rule.needs), rule.to_string());
        Self { rule: rule.name.clone(), file: rule.file.to_string(), line: rule.line, needs, text }
    }
}

macro_rules! row {
    ($($cell:expr),*) => { vec![$($cell.to_string()),*] };
}

pub fn list(rules: &[Listed]) -> Page {
    let row = |rule: &Listed| row![rule.rule, rule.file, rule.line, rule.text];
    let mut page = Page::new("Rules");
    page.table(&["rule", "file", "line", "text"], rules.iter().map(row).collect()).text(plural(rules.len(), "rule"));
    page
}

pub fn statistics(statistics: &Statistics, traces: &[Trace], target: &Target) -> Page {
    let Statistics { shaders, before, after, rules } = statistics;
    let such = |test: fn(&RuleStatistics) -> bool| rules.iter().filter(move |rule| test(rule));
    let (matched, helped) = (such(|rule| rule.matches > 0), such(|rule| rule.steps > 0).count());
    let mut page = Page::new("What each rule does");
    page.text(format!("{}: {} on {}", plural(*shaders, "shader"), cost_change([*before, *after]), target.name));
    page.text(format!("Of {}, {} matched, and {helped} helped.", plural(rules.len(), "rule"), matched.clone().count()));
    let changed = traces.iter().filter(|trace| trace.after.instructions != trace.before.instructions);
    let gains: Vec<f64> =
        changed.map(|trace| 100.0 * (trace.after.instructions / trace.before.instructions - 1.0)).collect();
    page.histogram(&format!("The {} that changed", plural(gains.len(), "shader")), "change in instructions, %", &gains);
    let row = |rule: &RuleStatistics| {
        let (growth, time) = (format!("{:.2}", rule.growth), format!("{:.1}", rule.milliseconds));
        row![rule.rule, rule.file, rule.matches, rule.nodes, growth, time, rule.matched_in, rule.helped_in, rule.steps]
    };
    let header = ["rule", "file", "matches", "nodes", "growth", "ms", "matched in", "helped in", "steps"];
    page.table(&header, matched.map(row).collect());
    let names = |test| such(test).map(|rule| &rule.rule);
    name_list(&mut page, "Rules that match, but never help", names(|rule| rule.never_helps));
    name_list(&mut page, "Rules that blow the graph up: each alone doubles some e-graph", names(|rule| rule.blows_up));
    name_list(&mut page, "Rules that never match", names(|rule| rule.matches == 0));
    page
}

pub fn ablation(ablation: &Ablation, target: &Target) -> Page {
    let mut page = Page::new("What each rule is worth");
    let (shaders, runs) = (plural(ablation.shaders, "shader"), plural(ablation.runs, "run"));
    page.text(format!(
        "{shaders} on {}, in {runs}. The figures are what the shaders cost more without a rule.",
        target.name
    ));
    let changes = ablation.rules.iter().filter(|rule| rule.helped + rule.hurt > 0).map(|rule| -rule.saves.instructions);
    page.histogram("The rules that make a difference", "change in instructions", &changes.collect::<Vec<_>>());
    // Adding zero turns -0.0 into 0.0.
    let figures = |saves: Cost| {
        [saves.instructions, saves.cycles].map(|value| format!("{:.1}", (value * 10.0).round() / 10.0 + 0.0))
    };
    let row = |worth: &Worth| {
        let [instructions, cycles] = figures(worth.saves);
        row![worth.name, instructions, cycles, worth.rerun, worth.helped, worth.hurt]
    };
    for (title, kind, worths) in [("Rules", "rule", &ablation.rules), ("Rule files", "file", &ablation.files)] {
        let header = [kind, "instructions", "cycles", "rerun", "helped", "hurt"];
        section(&mut page, title, &header, worths.iter().map(row).collect());
    }
    let row = |Pair { rules: [first, second], saves, shaders }: &Pair| {
        let [instructions, cycles] = figures(*saves);
        row![first, second, instructions, cycles, shaders]
    };
    let header = ["rule", "and", "instructions", "cycles", "shaders"];
    section(&mut page, "Pairs that pay only together", &header, ablation.pairs.iter().map(row).collect());
    page
}

pub fn relations(relations: &Relations, with_figures: bool) -> Page {
    let mut page = Page::new("How the rules bear on each other");
    if with_figures {
        let caption = "The most frequent enablings. A dashed line joins rules that undo each other, and the others derive a blue one.";
        page.diagram(caption, &relations.diagram(ARROWS_DRAWN));
    }
    let row = |edge: &Enabling| row![edge.rule, edge.enables, edge.shaders, edge.steps];
    let rows = relations.enablings.iter().map(row).collect();
    section(&mut page, "Which rule enables which, in the proofs", &["rule", "enables", "shaders", "steps"], rows);
    let row = |Undoing { rules: [first, second], example: [from, to] }: &Undoing| {
        row![first, second, format!("{from} <=> {to}")]
    };
    let (title, rows) =
        ("Pairs that undo each other, and would loop in a greedy rewriter", relations.undoings.iter().map(row));
    section(&mut page, title, &["rule", "undone by", "example"], rows.collect());
    let row = |derived: &Derived| row![derived.rule, derived.by.join(", "), derived.example];
    let rows = relations.derived.iter().map(row).collect();
    section(&mut page, "Rules that the others already derive", &["rule", "derived by", "example"], rows);
    if !relations.unexamined.is_empty() {
        name_list(&mut page, "Rules for which no example was found to try", relations.unexamined.iter());
    }
    page
}

fn section(page: &mut Page, title: &str, header: &[&str], rows: Vec<Vec<String>>) {
    page.heading(title);
    if rows.is_empty() {
        page.text("None.");
    }
    page.table(header, rows);
}

fn name_list<'a>(page: &mut Page, title: &str, names: impl Iterator<Item = &'a String>) {
    let mut lines: Vec<String> = Vec::new();
    for name in names {
        match lines.last_mut().filter(|line| line.len() + name.len() < LINE_WIDTH) {
            Some(line) => line.extend([" ", name]),
            None => lines.push(name.clone()),
        }
    }
    page.heading(title);
    if lines.is_empty() {
        page.text("None.");
    } else {
        page.code(lines.join("\n"));
    }
}
