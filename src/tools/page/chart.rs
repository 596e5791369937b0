//! A histogram, drawn by plotters.

use std::collections::BTreeMap;

use plotters::prelude::*;

const SIZE: (u32, u32) = (760, 280);
/// Few enough that a hundred values show a shape.
const MOST_BARS: f64 = 40.0;
/// From a hundredth of a percent or an instruction, to more than any axis can label.
const BAR_WIDTHS: [f64; 2] = [0.01, 1e9];
const GAIN: RGBColor = RGBColor(0x1f, 0x66, 0xb3);
const LOSS: RGBColor = RGBColor(0xc2, 0x45, 0x2d);

/// The distribution as SVG, or `None` if there is no finite value.
pub(super) fn histogram(axis: &str, values: &[f64]) -> Option<String> {
    let finite = || values.iter().copied().filter(|value| value.is_finite());
    let width = bar_width(finite().fold(0.0, f64::max) - finite().fold(0.0, f64::min));
    let mut bars = BTreeMap::<i32, u32>::new();
    for value in finite() {
        let bar = (value / width).floor().clamp(-MOST_BARS, MOST_BARS) as i32;
        *bars.entry(bar).or_default() += 1;
    }
    let (first, last, tallest) = (*bars.keys().next()?, *bars.keys().next_back()?, *bars.values().max()?);
    let edge = |bar: i32| f64::from(bar) * width;

    let mut svg = String::new();
    let area = SVGBackend::with_string(&mut svg, SIZE).into_drawing_area();
    let mut frame = ChartBuilder::on(&area);
    frame.margin(12).x_label_area_size(44).y_label_area_size(52);
    let mut chart = frame.build_cartesian_2d(edge(first.min(0) - 1)..edge(last.max(0) + 2), 0..tallest + 1).ok()?;
    let mut mesh = chart.configure_mesh();
    mesh.disable_x_mesh().max_light_lines(1).light_line_style(TRANSPARENT).y_labels(6).label_style(("sans-serif", 15));
    mesh.x_desc(axis).y_desc("count").draw().ok()?;
    let rectangle = |(&bar, &count): (&i32, &u32)| {
        let colour = if bar < 0 { GAIN } else { LOSS };
        let mut rectangle = Rectangle::new([(edge(bar), 0), (edge(bar + 1), count)], colour.filled());
        rectangle.set_margin(0, 0, 0, 1);
        rectangle
    };
    chart.draw_series(bars.iter().map(rectangle)).ok()?;
    area.present().ok()?;
    drop((chart, area));
    Some(svg)
}

/// One, two or five times a power of ten, so that the bars' edges are round numbers.
fn bar_width(span: f64) -> f64 {
    let least = (span / MOST_BARS).clamp(BAR_WIDTHS[0], BAR_WIDTHS[1]);
    let power = libm::exp10(libm::log10(least).floor());
    [1.0, 2.0, 5.0].map(|factor| factor * power).into_iter().find(|&width| width >= least).unwrap_or(10.0 * power)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gains_and_losses_get_bars_of_their_own() {
        let svg = histogram("<b>", &[-20.0, -19.9, -0.01, 0.01, f64::NAN]).unwrap();
        assert_eq!([svg.matches("fill=\"#1F66B3\"").count(), svg.matches("fill=\"#C2452D\"").count()], [2, 1]);
        assert!(svg.contains("&lt;b&gt;"));
        assert_eq!(histogram("", &[]), None);
        assert!([[0.0, 1e-300], [-1e308, 1e308]].iter().all(|extremes| histogram("", extremes).is_some()));
    }
}
