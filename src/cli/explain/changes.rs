//! The list of changes that `explain` leads with, and their graph.

use std::fmt::Write;

use crate::diagnostic::plural;
use crate::tools::explore::{Cost, Edit};
use crate::tools::page::{Diagram, Line, Page};

/// The most changes that the text lists.
const LISTED: usize = 10;
/// As many lines of boxes as can be read on one page. The first change is drawn in any case.
const LINES_DRAWN: usize = 44;

/// The changes that save something. If none does, a driver would make them all by itself, and they are still shown.
fn leading(changes: &[Edit]) -> Vec<&Edit> {
    let saves =
        |change: &&Edit| [change.saving.instructions, change.saving.cycles].iter().any(|figure| figure.round() > 0.0);
    let saving: Vec<_> = changes.iter().filter(saves).take(LISTED).collect();
    if saving.is_empty() { changes.iter().take(LISTED).collect() } else { saving }
}

pub fn add_to(page: &mut Page, changes: &[Edit]) {
    let listed = leading(changes);
    if listed.is_empty() {
        page.text("No rule changed an output.");
    } else {
        page.code((1..).zip(&listed).map(|(number, change)| entry(number, change)).collect::<Vec<_>>().join("\n"));
    }
    if listed.len() < changes.len() {
        let others = plural(changes.len() - listed.len(), "smaller change");
        page.text(format!("Not shown: {others}. --format csv lists every change, and --proof shows every step."));
    }
    let header = ["instructions saved", "cycles saved", "line", "name", "before", "after", "expressions", "rules"];
    let row = |change: &Edit| {
        let [instructions, cycles] =
            [change.saving.instructions, change.saving.cycles].map(|figure| (figure.round() as i64).to_string());
        let (line, first) =
            (change.line.map(|line| line.to_string()).unwrap_or_default(), change.expressions[0].clone());
        vec![
            instructions,
            cycles,
            line,
            first.name.unwrap_or_default(),
            first.before,
            first.after,
            change.count.to_string(),
            change.rules.join(" "),
        ]
    };
    page.long_table(&header, changes.iter().map(row).collect());
}

fn title(number: usize, change: &Edit) -> String {
    let line = change.line.map(|line| format!(", at line {line}")).unwrap_or_default();
    format!("{number}. {}{line}", saving(change.saving))
}

fn saving(Cost { instructions, cycles }: Cost) -> String {
    let figures = [(instructions.round(), "instruction"), (cycles.round(), "cycle")];
    let with_sign = |sign: f64| {
        let figures = figures.iter().filter(|(figure, _)| figure * sign > 0.0);
        figures.map(|(figure, unit)| plural(figure.abs() as usize, unit)).collect::<Vec<_>>().join(" and ")
    };
    match (with_sign(1.0), with_sign(-1.0)) {
        (saved, added) if saved.is_empty() && added.is_empty() => "Saves nothing by itself".into(),
        (saved, added) if added.is_empty() => format!("Saves {saved}"),
        (saved, added) if saved.is_empty() => format!("Adds {added}"),
        (saved, added) => format!("Saves {saved} and adds {added}"),
    }
}

fn entry(number: usize, change: &Edit) -> String {
    let mut text = title(number, change) + "\n";
    for expression in &change.expressions {
        let name = expression.name.as_ref().map(|name| format!("{name} = ")).unwrap_or_default();
        _ = writeln!(text, "   was  {name}{}\n   now  {name}{}", expression.before, expression.after);
    }
    if change.count > change.expressions.len() {
        _ = writeln!(text, "        and {}", plural(change.count - change.expressions.len(), "more expression"));
    }
    for (label, operand) in ["with"].into_iter().chain(std::iter::repeat("")).zip(&change.operands) {
        _ = writeln!(text, "   {label:4} {} = {}", operand.name, operand.value);
    }
    text + &format!("   by   {}\n", change.rules.join(", "))
}

/// The first of the listed changes, each under its title.
pub fn diagram(changes: &[Edit]) -> Diagram {
    let (mut all, mut lines) = (Diagram { sideways: true, ..Diagram::default() }, 0);
    for (number, change) in (1..).zip(leading(changes)) {
        let mut diagram = change.diagram.clone();
        diagram.boxes[0].insert(0, Line { text: title(number, change), marked: false });
        diagram.arrows.iter_mut().filter(|arrow| arrow.from.0 == 0).for_each(|arrow| arrow.from.1 += 1);
        lines += diagram.boxes.iter().map(Vec::len).sum::<usize>();
        if number > 1 && lines > LINES_DRAWN {
            break;
        }
        all.append(&diagram);
    }
    all
}
