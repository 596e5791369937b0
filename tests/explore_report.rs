//! `report`, and the pages of all the commands that write one.

#![cfg(feature = "cli")]

mod common;

use std::fs;
use std::process::Command;

use common::{Ran, binary, eggshade, have, run};
use eggshade::internals::tools::page::{Diagram, Line};
use tempfile::TempDir;

const SHADERS: &str = "examples/shaders";

fn directory(files: &[(&str, &str)]) -> TempDir {
    let directory = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| fs::write(directory.path().join(name), text).unwrap());
    directory
}

fn inside(directory: &TempDir, args: &[&str]) -> Ran {
    run(binary().current_dir(directory).args(args), &[])
}

fn report(before: &str, after: &str, flags: &[&str]) -> Ran {
    inside(&directory(&[("a.csv", before), ("b.csv", after)]), &[&["report", "a.csv", "b.csv"], flags].concat())
}

fn sheet(figures: &[u32]) -> String {
    (0..).zip(figures).fold("shader,instructions\n".into(), |text, (name, figure)| format!("{text}{name},{figure}\n"))
}

#[test]
fn the_summary_has_shader_dbs_layout() {
    let before = "shader,instructions,cycles\na,100,7\nb,200,7\nc,50,7\nd,80,7\ne,40,7\nsame,30,7\nlost,9,9\n";
    let after = "shader,cycles,instructions\na,7,90\nb,7,170\nc,7,45\nd,7,60\ne,7,42\nsame,7,30\nx,1,1\ny,1,1\n";
    // The changes are -10, -30, -5, -20 and 2: their mean is -12.6 with a standard error of 5.636, and t is 2.776.
    let expected = "\
total instructions in shared programs: 500 -> 437 (-12.60%)
instructions in affected programs: 470 -> 407 (-13.40%)
helped: 4
HURT: 1
helped stats (abs) min: 5 max: 30 x\u{304}: 16.25 x\u{303}: 15
helped stats (rel) min: 10.00% max: 25.00% x\u{304}: 15.00% x\u{303}: 12.50%
HURT stats (abs)   min: 2 max: 2 x\u{304}: 2.00 x\u{303}: 2
HURT stats (rel)   min: 5.00% max: 5.00% x\u{304}: 5.00% x\u{303}: 5.00%
95% mean confidence interval for instructions value: -28.25 3.05
95% mean confidence interval for instructions %-change: -24.46% 2.46%
Inconclusive result (value mean confidence interval includes 0).

total cycles in shared programs: 42 -> 42 (0.00%)
cycles in affected programs: 0 -> 0
helped: 0
HURT: 0

LOST:   1
GAINED: 2
";
    assert_eq!(report(before, after, &[]).ok().text(), expected);
    let saved_on_windows = format!("\u{feff}{}", before.replace('\n', "\r\n").replace(',', ", "));
    assert_eq!(report(saved_on_windows.trim_end(), after, &[]).ok().text(), expected);
    let from_a_spreadsheet =
        before.replace("shader,instructions", "Shader,Instructions").replace("e,40", ",,\n  \ne,40");
    assert_eq!(report(&from_a_spreadsheet, after, &[]).ok().text(), expected);
    let each = report(before, after, &["--each"]).ok().text();
    assert!(
        each.starts_with("instructions helped:   d: 80 -> 60 (-25.00%)\n") && each.contains("LOST:   lost\n"),
        "{each}"
    );
}

#[test]
fn each_verdict_is_reached() {
    for (before, after, verdict) in [
        (&[10, 10, 10, 10][..], &[9, 9, 9, 9][..], "Instructions are helped."),
        (&[10, 10, 10, 10], &[12, 13, 12, 13], "Instructions are HURT."),
        (&[10, 10, 10, 10], &[9, 9, 9, 10], "too few"),
        (&[11, 900, 900, 900], &[1, 890, 890, 890], "%-change mean confidence interval includes 0"),
        (&[[2; 12], [9000; 12]].concat(), &[[4; 12], [8900; 12]].concat(), "disagree"),
    ] {
        let text = report(&sheet(before), &sheet(after), &[]).ok().text();
        assert!(text.contains(verdict), "no {verdict:?} in {text}");
    }
}

#[test]
fn a_drivers_rows_are_told_apart_by_entry_point_and_width() {
    let header = "shader,instructions,cycles,entry_point,stage,width,spills\n";
    let before = format!("{header}'=a,10,,main,fragment,8,4\n'=a,20,,main,fragment,16,0\n");
    let after = format!("{header}'=a,9,,main,fragment,8,1\n");
    let text = report(&before, &after, &["--each", "--measure", "instructions,spills"]).ok().text();
    assert!(
        text.contains("spills helped:   =a main fragment 8: 4 -> 1") && text.contains("LOST:   =a main fragment 16"),
        "{text}"
    );
    let csv = report(&before, &after, &["--format", "csv"]).ok().text();
    assert_eq!(csv, "shader,measure,before,after,change,percent\n'=a main fragment 8,instructions,10,9,-1,-10.00\n");
}

#[test]
fn figures_read_the_same_however_a_spreadsheet_saved_them() {
    let before = "shader,instructions,cycles,stage\na.spv,12,3,vertex\ntotal,30,8,vertex\n";
    let clean = "shader,instructions,cycles,stage\na.spv,10,2.5,vertex\ntotal,20,4,vertex\n";
    let expected = report(before, clean, &["--each"]).ok().text();
    assert!(expected.contains("42 -> 30") && expected.contains("11 -> 6.5"), "{expected}");
    let semicolons = clean.replace(',', ";");
    for saved in [
        clean.replace(',', "\t"),
        semicolons.replace("2.5", "2,5"),
        format!("\u{feff}sep=|\r\n{}", clean.replace(',', "|")),
        format!("Shader, by stage\nmeasured on Monday;;;\n\n{semicolons}"),
        format!("{clean}\nTotal:,30,6.5,\n"),
        format!("{clean},30,6.5\n"),
        semicolons,
    ] {
        assert_eq!(report(before, &saved, &["--each"]).ok().text(), expected, "{saved}");
    }
}

#[test]
fn a_last_row_is_taken_for_totals_only_if_it_names_no_file() {
    let rows = "shader,instructions\na.spv,1\nb.spv,2\n";
    for (last, gained) in [("Summe,3", 0), ("c.spv,3", 1), ("unnamed,4", 1)] {
        let text = report(rows, &format!("{rows}{last}\n"), &[]).ok().text();
        assert!(text.contains(&format!("GAINED: {gained}")), "{last}: {text}");
    }
}

#[test]
fn a_module_needs_the_registers_of_its_largest_entry_point() {
    let before = "shader,registers,entry_point\na.spv,40,one\na.spv,24,two\n";
    let text = report(before, "shader,registers\na.spv,32\n", &[]).ok().text();
    assert!(text.contains("total registers in shared programs: 40 -> 32"), "{text}");
}

#[test]
fn bad_figures_are_named() {
    for (after, expected) in [
        ("shader,instructions\n0,1\n1,many\n", "b.csv: line 3: instructions is \"many\""),
        ("shader,instructions\n0,NaN\n", "not a number"),
        ("name,instructions\n0,1\n", "with a `shader` column; the first line is `name,"),
        ("shader;instructions\n0;1,234\n", "line 2: instructions is \"1,234\""),
        ("shader;instructions\n0;1,5\n1;1.234\n", "line 3: 1.234 may have a thousands separator"),
        ("shader,size\n0,1\n", "no `instructions`"),
        ("shader,instructions\n0\n", "line 2: 1 cell, but the header has 2"),
        ("shader,instructions\nother,1\n", "no shader has the same name"),
    ] {
        let ran = report(&sheet(&[1]), after, &[]).ends_with(1);
        assert!(ran.stderr.contains(expected), "{}", ran.stderr);
    }
}

#[test]
fn directories_and_their_figures_give_one_report() {
    let scratch = directory(&[]);
    let [input, output, before, after] =
        ["in", "out", "a.csv", "b.csv"].map(|name| format!("{}/{name}", scratch.path().display()));
    fs::create_dir(&input).unwrap();
    fs::copy(format!("{SHADERS}/mesh.vert.spv"), format!("{input}/mesh.spv")).unwrap();
    eggshade(&["opt", &input, "-o", &output]).ok();
    for (shaders, figures) in [(&input, &before), (&output, &after)] {
        fs::write(figures, eggshade(&["cost", shaders, "--format", "csv"]).ok().stdout).unwrap();
    }
    let text = eggshade(&["report", &input, &output]).ok().text();
    assert!(text.contains("helped: 1"), "{text}");
    assert_eq!(eggshade(&["report", &before, &after]).ok().text(), text);
    assert_eq!(eggshade(&["report", &input, &after]).ok().text(), text);
    assert_eq!(eggshade(&["report", &input]).ok().text(), text);
    assert_eq!(
        eggshade(&["report", &format!("{SHADERS}/mesh.vert.spv"), &format!("{output}/mesh.spv")]).ok().text(),
        text
    );
}

#[test]
fn each_side_takes_flags_on_top_of_the_shared_ones() {
    let shader = format!("{SHADERS}/mesh.vert.spv");
    let totals = |flags: &[&str]| {
        let ran = eggshade(&[&["report", &shader, "--format", "json"], flags].concat()).ok();
        let shared = &serde_json::from_slice::<serde_json::Value>(&ran.stdout).unwrap()["measures"][0]["shared"];
        [0, 1].map(|side| shared[side].as_f64().unwrap())
    };
    let [input, optimized] = totals(&["--target", "hsw"]);
    assert!(optimized < input);
    assert_eq!(totals(&["--target", "hsw", "--after", "--float exact"]), [optimized, input]);
    assert_eq!(
        totals(&["--float", "exact", "--price-on", "hsw", "--before", "--target 'hsw' --float=default"]),
        [optimized, input]
    );
    let without = totals(&["--disable", "matrices", "--after", "--disable neg-neg"]);
    assert_eq!(without[0], without[1]);
    assert!(eggshade(&["report", &shader, "--after", "--bogus"]).ends_with(2).stderr.contains("--bogus"));
}

/// A formula, markup, and what Graphviz would replace by a node's name.
const HOSTILE: &str = r"=<i/id=owned>&\N";

/// A rule, a file and a shader with hostile names, and a smaller gain beside them.
fn hostile() -> TempDir {
    let shader = "32 %0 = @load_input\n32 %1 = fsign %0\n32 %2 = fsign %1\n32 %3 = fsin %2\n";
    let rules = format!(
        "(rule {HOSTILE} (fsin (fsign (fsign ?a))) (fsin (fsign ?a)))
         (rule longer (fsin (fsign ?a)) (fsin (fsign (fsign ?a))))"
    );
    let longer = format!("{shader}32 %4 = fcos %3\n32 %5 = fcos %4\n@store_output (%5)\n");
    directory(&[
        ("x.rules", &rules),
        ("<i id=owned>.nir", &format!("{shader}@store_output (%3)\n")),
        ("plain.nir", &longer),
    ])
}

/// What Chromium makes of a page, once it has run `script` in it.
fn browse(page: &[u8], script: &str) -> String {
    let script = format!("<script>document.title = 'result: ' + (() => {{ {script} }})()</script>");
    let scratch = directory(&[("page.html", &(String::from_utf8_lossy(page) + script.as_str()))]);
    let mut command = Command::new("chromium");
    command.args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync", "--dump-dom"]);
    command.args(["--disable-background-networking", "--disable-component-update"]);
    // Chromium's sandbox refuses to run as root.
    command.args((run(Command::new("id").arg("-u"), &[]).text().trim() == "0").then_some("--no-sandbox"));
    let place = scratch.path().display();
    command.args([format!("--user-data-dir={place}/profile"), format!("file://{place}/page.html")]);
    let document = run(&mut command, &[]).ok().text();
    let title = document.split_once("<title>result: ").and_then(|(_, rest)| rest.split_once("</title>"));
    title.unwrap_or_else(|| panic!("the script failed in {document}")).0.to_owned()
}

#[test]
fn names_stay_text_in_every_page() {
    let directory = hostile();
    let expression = format!("(fsin (fsign (fsign {HOSTILE})))");
    for command in [
        &["explain", &expression][..],
        &["explain", "<i id=owned>.nir"],
        &["explain", &expression, &format!("(fsin (fsign {HOSTILE}))")],
        &["report", "."],
        &["rules", "list"],
        &["rules", "stats", "."],
        &["rules", "ablate", "."],
        &["rules", "graph", ".", "--only=x"],
    ] {
        let page = inside(&directory, &[command, &["--rules=x.rules", "--html=-"]].concat()).ok().text();
        assert!(page.contains("id=owned&gt;") && !page.contains("id=owned>"), "{command:?}: {page}");
        assert!(!page.contains("src=") && !page.contains("href="), "{command:?} fetches something");
    }
    let csv = inside(&directory, &["rules", "stats", ".", "--rules=x.rules", "--format=csv"]).ok().text();
    assert!(csv.contains(&format!("\n'{HOSTILE},x,")), "{csv}");
}

#[test]
fn a_pages_listings_follow_the_flags() {
    let page = |flags: &[&str]| {
        let command = ["explain", "(vec2 (fsin a) (fcos a))", "--target=hsw", "--html=-"];
        eggshade(&[&command, flags].concat()).ok().text()
    };
    assert!(page(&["--disable=coalesce"]).matches("mov ").count() > page(&[]).matches("mov ").count());
}

#[test]
fn names_cannot_steer_a_terminal() {
    let text =
        report("shader,instructions\n\"a\x1b[2J\nb\",2\n", "shader,instructions\n\"a\x1b[2J\nb\",1\n", &["--each"])
            .ok()
            .text();
    assert!(text.starts_with("instructions helped:   a\\u{1b}[2J\\nb: 2 -> 1"), "{text}");
}

#[test]
fn a_browser_sorts_the_table_and_draws_the_figures() {
    if !have("chromium") {
        return;
    }
    let directory = hostile();
    let page =
        inside(&directory, &["report", ".", "--rules=x.rules", "--measure=instructions", "--html=-"]).ok().stdout;
    let script = "
        const first = () => document.querySelector('td').textContent.length;
        const click = () => (document.querySelectorAll('th button')[2].click(), first());
        const [left, right] = [...document.querySelectorAll('.sides pre')].map(side => side.getBoundingClientRect());
        const bars = [...document.querySelectorAll('svg rect')].filter(bar => bar.getBoundingClientRect().height > 50);
        return [first(), click(), click(), left.top == right.top && left.right < right.left, bars.length, window.owned];";
    let lengths = ["<i id=owned>.nir".len(), "plain.nir".len()];
    assert_eq!(browse(&page, script), format!("{0},{1},{0},true,2,", lengths[0], lengths[1]));

    let page = inside(&directory, &["explain", &format!("(fsat (fneg (fmul {HOSTILE} b)))"), "--html=-"]).ok().stdout;
    let script = "
        const frame = document.querySelector('svg.diagram').getBoundingClientRect();
        const within = (inner, outer) => inner.left >= outer.left && inner.right <= outer.right && inner.bottom <= outer.bottom;
        const lines = [...document.querySelectorAll('.diagram text')];
        const box = line => line.parentNode.firstChild.getBoundingClientRect();
        const fit = lines.every(line => within(line.getBoundingClientRect(), box(line)) && within(box(line), frame));
        return [fit, lines.some(line => line.textContent.endsWith('owned>&\\\\N')), window.owned];";
    assert_eq!(browse(&page, script), "true,true,");
}

#[test]
fn graphviz_reads_the_graphs_and_shows_names_as_they_are() {
    if !have("dot") {
        return;
    }
    let directory = hostile();
    let expression = format!("(fsat (fneg (fmul {HOSTILE} b)))");
    for command in [&["explain", &expression][..], &["rules", "graph", ".", "--rules=x.rules", "--only=x"]] {
        let dot = inside(&directory, &[command, &["--dot"]].concat()).ok().stdout;
        let svg = run(Command::new("dot").arg("-Tsvg"), &dot).ok().text();
        assert!(svg.contains(r"=&lt;i/id=owned&gt;&amp;\N</text>"), "{svg}");
    }
    // A shader's names may also hold what a rule's cannot.
    let line = Line { text: "\"]\n&lt;".into(), marked: false };
    let dot = Diagram { boxes: vec![vec![line]], ..Diagram::default() }.to_dot();
    let svg = run(Command::new("dot").arg("-Tsvg"), dot.as_bytes()).ok().text();
    assert!(svg.contains(r">&quot;]\n&amp;lt;</text>"), "{svg}");
}

#[test]
fn the_chosen_nodes_are_marked() {
    let dot = eggshade(&["explain", "(fneg (fneg (fsin a)))", "--dot"]).ok().text();
    let marked = |line: &str| Some((line.split('"').nth(1)?.to_owned(), line.contains("filled")));
    let nodes: Vec<_> = dot.lines().filter(|line| line.contains("label=")).filter_map(marked).collect();
    let chosen = |op: &str| nodes.iter().filter(|node| node.0.contains(op)).map(|node| node.1).collect::<Vec<_>>();
    assert_eq!([chosen("fsin"), chosen("= a"), chosen("fneg")], [vec![true], vec![true], vec![false, false]], "{dot}");
}
