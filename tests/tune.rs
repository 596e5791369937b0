//! Fitting: on made-up figures whose true prices are known, and through the command with a CSV.
#![cfg(feature = "vulkan")]

mod common;

use std::collections::BTreeSet;
use std::fs;

use eggshade::internals::ir::{Op, Stage};
use eggshade::internals::target::{CostKey, Objective, Pressure, Target};
use eggshade::internals::tools::tune::{self, Accuracy, Form, Measured, Readings, Sample};

const MUL: CostKey = CostKey::Op(Op::Fmul);
const SIN: CostKey = CostKey::Op(Op::Fsin);
const KEYS: [CostKey; 4] = [MUL, SIN, CostKey::Texture, CostKey::Entry];
const TRUE_PRICES: [f64; 4] = [1.0, 3.4, 6.5, 0.0];

fn base() -> Target {
    Target::parse("base", "[instructions]\nfcos = 7\n[cycles]\nper_instruction = 2").unwrap()
}

fn costing(cost: f64) -> Measured {
    Measured { cost, ..Measured::default() }
}

fn form(counts: [f64; 4], overhead: f64) -> Form {
    let cost = overhead + counts.iter().zip(TRUE_PRICES).map(|(count, price)| count * price).sum::<f64>();
    let counts = KEYS.into_iter().zip(counts).map(|(key, count)| (Stage::Fragment, key, count)).collect();
    Form { counts, measured: costing(cost), pressure: None }
}

/// Sixty shaders from three origins, each with a second form. `overhead` is work that no count shows.
fn shaders(overhead: impl Fn(usize, f64) -> f64) -> Vec<Sample> {
    let sample = |number: usize| {
        let [muls, sines, textures] = [20 + number * 37 % 101, 2 + number * 5 % 7, number * 3 % 11].map(|n| n as f64);
        let (extra, saved) = (overhead(number, muls), [1 + number % 9, number % 3].map(|n| n as f64));
        let forms = [[muls, sines, textures, 1.0], [muls - saved[0], sines - saved[1], textures, 1.0]];
        Sample {
            name: format!("origin{}/{number}.spv", number / 20),
            forms: forms.map(|counts| form(counts, extra)).into(),
        }
    };
    (0..60).map(sample).collect()
}

fn fitted(shaders: &[Sample]) -> Target {
    tune::fit(&base(), Objective::Instructions, &shaders.iter().collect::<Vec<_>>(), &[])
}

fn prices(target: &Target) -> [f64; 4] {
    KEYS.map(|key| target.fragment.price(key).instructions)
}

#[test]
fn exact_figures_give_the_true_prices_and_the_unseen_keep_theirs() {
    let target = fitted(&shaders(|_, _| 0.0));
    assert_eq!(prices(&target), TRUE_PRICES);
    assert_eq!(target.fragment.price(CostKey::Op(Op::Fcos)).instructions, 7.0);
    assert_eq!(target.fragment.price(SIN).cycles, 6.8);
    // Stages share arithmetic, and nothing else.
    assert_eq!((target.vertex.price(SIN).instructions, target.vertex.price(CostKey::Texture).instructions), (3.4, 1.0));
}

#[test]
fn overhead_that_grows_with_a_count_does_not_raise_its_price() {
    let target = fitted(&shaders(|number, muls| muls * (0.3 + 0.1 * (number % 5) as f64)));
    assert_eq!(prices(&target)[..2], TRUE_PRICES[..2]);
}

#[test]
fn a_few_wild_shaders_move_nothing_and_are_named() {
    let shaders = shaders(|number, _| if number == 7 || number == 33 { 900.0 } else { 0.0 });
    assert_eq!(prices(&fitted(&shaders)), TRUE_PRICES);
    let accuracy = Accuracy::held_out(&base(), Objective::Instructions, &shaders, &[]);
    let worst: BTreeSet<_> = accuracy.predictions[..2].iter().map(|miss| miss.name.as_str()).collect();
    assert_eq!(worst, ["origin0/7.spv", "origin1/33.spv"].into());
    assert!(accuracy.median_error() < 0.001);
    assert_eq!(accuracy.savings(), (60, 60));
}

#[test]
fn the_error_is_taken_on_origins_that_the_fit_did_not_see() {
    let mut shaders = shaders(|number, _| if number < 20 { 500.0 } else { 0.0 });
    shaders[..20]
        .iter_mut()
        .flat_map(|shader| &mut shader.forms)
        .for_each(|form| form.counts.push((Stage::Fragment, CostKey::Loop, 100.0)));
    let worst = |accuracy: Accuracy| accuracy.predictions[0].error().abs();
    assert!(worst(Accuracy::of(&fitted(&shaders), Objective::Instructions, &shaders)) < 0.01);
    assert!(worst(Accuracy::held_out(&base(), Objective::Instructions, &shaders, &[])) > 0.4);
}

#[test]
fn the_margin_rises_until_few_shaders_are_hurt() {
    // Of a hundred shaders that cost 100, this many grow where a saving of that size was predicted.
    for (hurt, saving, margin) in [(4, 1.5, 0.01), (5, 1.5, 0.02), (5, 2.5, 0.03), (50, 0.5, 0.01), (50, 20.0, 0.05)] {
        let prediction = |number| tune::Prediction {
            name: String::new(),
            predicted: 100.0,
            measured: 100.0,
            changes: vec![(0.0, 9.0), if number < hurt { (-saving, 1.0) } else { (-10.0, -10.0) }],
        };
        assert_eq!(tune::margin(&Accuracy { predictions: (0..100).map(prediction).collect() }, 0.01), margin);
    }
}

#[test]
fn probes_are_valid_and_have_names_of_their_own() {
    let probes = tune::all_probes();
    assert_eq!(probes.iter().map(|probe| probe.name()).collect::<BTreeSet<_>>().len(), probes.len());
    for probe in probes {
        let [short, long] = probe.modules();
        assert!(short.len() < long.len(), "{probe:?}");
        common::validate(&short);
    }
}

#[test]
fn probes_set_what_they_can_tell_and_leave_the_rest() {
    // A GPU on which everything costs one instruction for each operation, but for a free `fsat` in fragment shaders.
    let reading = |probe: tune::Probe| {
        let name = probe.name();
        let operations = name.split('-').filter(|word| Op::from_name(word).is_some()).count();
        let free = usize::from(name.starts_with("fragment") && name.contains("fsat"));
        (probe, [50.0, 50.0 + 24.0 * (operations - free) as f64].map(costing))
    };
    let compiled = tune::all_probes().into_iter().filter(|probe| !probe.name().contains("fabs"));
    let mut target = Target::parse("base", "features = { source_modifiers = true, output_scale = true }").unwrap();
    Readings(compiled.map(reading).collect()).apply(&mut target);
    assert!(target.fragment.features.saturate && target.compute.features.saturate && !target.vertex.features.saturate);
    assert!(target.vertex.features.source_modifiers && !target.vertex.features.output_scale);
    assert!(!target.vertex.has(Op::Ffma) && target.vertex.has(Op::Fpow));
}

#[test]
fn probes_find_one_lane_operations_relaxed_precision_and_bit_sizes() {
    // A vec4 GPU without doubles, whose sine takes a lane at a time, and on which relaxed precision is twice as quick.
    let reading = |probe: tune::Probe| {
        let name = probe.name();
        let operations = name.split('-').filter(|word| Op::from_name(word).is_some()).count();
        let cost = 24.0 * (operations + if name.contains("fsin-x-4") { 3 } else { 0 }) as f64;
        (probe, [0.0, if name.ends_with("relaxed") { cost / 2.0 } else { cost }].map(costing))
    };
    let compiled = tune::all_probes().into_iter().filter(|probe| !probe.name().contains("64"));
    let mut target = Target::parse("base", "one_lane = ['frcp', 'imul']").unwrap();
    Readings(compiled.map(reading).collect()).apply(&mut target);
    assert_eq!((&target.vertex.one_lane[..], target.vertex.relaxed_share), (&[Op::Fsin, Op::Imul][..], 0.5));
    let is_priced = |bits| target.compute.sized.contains(&CostKey::Sized(Op::Fmul, bits));
    assert!(is_priced(16) && !is_priced(64));
}

#[test]
fn cycles_are_those_of_the_busiest_pipe_and_of_shaders_without_loops() {
    let mut shaders = shaders(|_, _| 0.0);
    for (number, shader) in shaders.iter_mut().enumerate() {
        for form in &mut shader.forms {
            let [muls, sines] = [0, 1].map(|key| form.counts[key].2);
            form.counts.truncate(2);
            form.measured.cycles = Some(f64::max(2.0 * muls, 24.0 * sines));
            if number % 4 == 0 {
                form.counts.push((Stage::Fragment, CostKey::Loop, 1.0));
                form.measured.cycles = Some(1e4);
            }
        }
    }
    let straight: Vec<_> = shaders.iter().filter_map(Sample::in_cycles).collect();
    let base =
        Target::parse("base", "pipes.special = ['fsin']\ncycles = { per_instruction = 2, fsin = 19.3 }").unwrap();
    let target = tune::fit(&base, Objective::Cycles, &straight.iter().collect::<Vec<_>>(), &[]);
    assert_eq!((straight.len(), [MUL, SIN].map(|key| target.fragment.price(key).cycles)), (45, [2.0, 24.0]));
}

#[test]
fn registers_get_their_rates_and_their_floor() {
    let mut shaders = shaders(|_, _| 0.0);
    for (number, shader) in shaders.iter_mut().enumerate() {
        let pressure = Pressure { lanes: (number * 7 % 40) as f64, inputs: (number * 3 % 10) as f64, uniforms: 0.0 };
        shader.forms[0].pressure = Some((Stage::Fragment, pressure));
        shader.forms[0].measured.registers = Some(f64::max(32.0, 6.0 + 1.5 * pressure.lanes + 0.5 * pressure.inputs));
    }
    let target = tune::fit_registers(&base(), &shaders.iter().collect::<Vec<_>>());
    assert_eq!((target.fragment.registers.least, &target.vertex.registers), (32.0, &base().vertex.registers));
    let many = target.fragment.registers.count(Pressure { lanes: 60.0, inputs: 8.0, uniforms: 0.0 });
    assert!((many - 100.0).abs() < 3.0, "{many}");
    assert!(tune::held_out_register_error(&base(), &shaders).unwrap() < 0.02);
}

#[test]
fn the_average_leaves_out_a_stage_of_another_kind() {
    let scalar = |price| Target::parse("scalar", &format!("instructions.fsin = {price}")).unwrap();
    let vec4 = Target::parse("vec4", "instructions.fsin = 9\nvertex.features.vec4 = true").unwrap();
    let average = tune::average(&base(), Objective::Instructions, &[scalar(1), scalar(2), vec4]);
    assert_eq!((average.vertex.price(SIN).instructions, average.fragment.price(SIN).instructions), (1.5, 4.0));
}

/// A folder of fragment shaders named `<sines>.spv`, each a chain of that many sines.
fn sine_chains() -> Option<tempfile::TempDir> {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("shaders")).unwrap();
    for (sines, name) in [(1, "1.spv"), (4, "<b>4.spv"), (9, "9.spv"), (6, "9.spv.form-mine.spv")] {
        let body = format!("o = {}i{};", "sin(".repeat(sines), ")".repeat(sines));
        let source = format!(
            "#version 450\nlayout(location=0) in float i; layout(location=0) out float o; void main() {{ {body} }}"
        );
        fs::write(folder.path().join("shaders").join(name), common::to_bytes(&common::glsl("frag", &source)?)).unwrap();
    }
    Some(folder)
}

fn tune_to(folder: &tempfile::TempDir, csv: &str) -> common::Ran {
    fs::write(folder.path().join("figures.csv"), csv).unwrap();
    let arguments = ["tune", "shaders", "--csv", "figures.csv", "--html", "fit.html"];
    common::run(common::binary().current_dir(folder).args(arguments), &[])
}

#[test]
fn the_command_fits_a_csv_and_says_how() {
    let Some(folder) = sine_chains() else { return };
    let csv = "shader,instructions\n1.spv,13\n<b>4.spv,22\n9.spv,37\n9.spv.form-mine.spv,28\n";
    let ran = tune_to(&folder, csv).ok();
    assert_eq!(Target::parse("new", &ran.text()).unwrap().fragment.price(SIN).instructions, 3.0);
    assert!(ran.text().starts_with("# Fitted by") && ran.text().contains("3 shaders, 1 other form"), "{}", ran.text());
    assert!(ran.stderr.contains("worst misses"));
    let page = fs::read_to_string(folder.path().join("fit.html")).unwrap();
    assert!(page.contains("<svg") && page.contains("&lt;b&gt;4.spv"));
    assert_eq!(
        tune_to(&folder, &format!("\u{feff}{}", csv.replace('\n', "\r\n").replace(',', " , "))).ok().stdout,
        ran.stdout
    );
}

#[test]
fn the_command_fits_cycles_and_registers_where_the_csv_has_them() {
    let Some(folder) = sine_chains() else { return };
    let csv = "shader,instructions,cycles,registers\n1.spv,13,28,9\n<b>4.spv,22,52,9\n9.spv,37,92,9\n9.spv.form-mine.spv,28,68,9\n";
    let model = Target::parse("new", &tune_to(&folder, csv).ok().text()).unwrap().fragment;
    assert_eq!(
        (model.price(SIN).instructions, model.price(SIN).cycles.round(), model.registers.least),
        (3.0, 8.0, 9.0)
    );
}

#[test]
fn a_bad_csv_is_refused_with_its_cause() {
    let Some(folder) = sine_chains() else { return };
    for (csv, cause) in [
        ("name,instructions\n1.spv,3", "a `shader` column"),
        ("shader,cycles\n1.spv,3", "no column `instructions`"),
        ("shader,instructions\n1.spv,3\n9.spv,NaN", "line 3"),
        ("shader,instructions\n1.spv,-3", "line 2"),
        ("shader,instructions\n1.spv,3\n1.spv,4", "second row"),
        ("shader,instructions\nother.spv,3", "no shader has a figure"),
    ] {
        let ran = tune_to(&folder, csv).ends_with(1);
        assert!(ran.stderr.contains(cause) && ran.stdout.is_empty(), "{}", ran.stderr);
    }
}
