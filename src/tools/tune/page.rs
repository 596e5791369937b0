//! The fit's report, as one page of HTML.

use plotters::prelude::*;

use super::Accuracy;
use crate::tools::page::Page;

/// How many of the worst misses the page lists.
const WORST_MISSES: usize = 40;

/// The side of a plot, in pixels.
const SIDE: u32 = 520;

/// A page with `summary`, predicted against measured for totals and for changes, and the worst misses.
pub fn page(summary: &[String], accuracy: &Accuracy) -> String {
    let predictions = &accuracy.predictions;
    let totals = predictions.iter().map(|shader| (shader.measured.max(1.0).log10(), shader.predicted.max(1.0).log10()));
    let changes = predictions.iter().flat_map(|shader| {
        let percent = 100.0 / shader.measured.max(1.0);
        shader.changes.iter().map(move |&(predicted, measured)| (measured * percent, predicted * percent))
    });
    let plots = [
        ("Each shader's cost", scatter(&totals.collect::<Vec<_>>(), |power| format!("{:.0}", 10f64.powf(*power)))),
        (
            "The change from a shader to another form of it",
            scatter(&changes.collect::<Vec<_>>(), |change| format!("{change:.0}%")),
        ),
    ];
    let mut page = Page::new("Cost model fit");
    summary.iter().for_each(|line| _ = page.text(line));
    for (caption, plot) in plots {
        if let Some(svg) = plot {
            page.svg(caption, svg);
        }
    }
    page.heading("Worst misses").table(&Accuracy::MISS_COLUMNS, accuracy.worst_misses(WORST_MISSES)).to_html()
}

/// Points of measured and predicted, around the line where the two agree. No points make no plot.
fn scatter(points: &[(f64, f64)], label: fn(&f64) -> String) -> Option<String> {
    let values = || points.iter().flat_map(|&(x, y)| [x, y]);
    let (low, high) = (values().reduce(f64::min)?.floor(), values().reduce(f64::max)?.floor() + 1.0);
    let mut svg = String::new();
    {
        let area = SVGBackend::with_string(&mut svg, (SIDE, SIDE)).into_drawing_area();
        area.fill(&WHITE).ok()?;
        let mut builder = ChartBuilder::on(&area);
        let mut chart =
            builder.margin(20).set_left_and_bottom_label_area_size(55).build_cartesian_2d(low..high, low..high).ok()?;
        let mut mesh = chart.configure_mesh();
        mesh.x_desc("measured").y_desc("predicted").x_label_formatter(&label).y_label_formatter(&label);
        mesh.max_light_lines(0).draw().ok()?;
        chart.draw_series(LineSeries::new([(low, low), (high, high)], BLACK)).ok()?;
        chart.draw_series(points.iter().map(|&point| Circle::new(point, 2, BLUE.mix(0.5).filled()))).ok()?;
    }
    Some(svg)
}
