//! Cost model files: what they mean, and what is refused.

use eggshade::internals::ir::{Op, Stage};
use eggshade::internals::target::{CostKey, Features, Objective, Price, Target};

fn parse(text: &str) -> Target {
    Target::parse("mine.toml", text).unwrap_or_else(|error| panic!("{error}"))
}

fn refusal(text: &str) -> String {
    Target::parse("mine.toml", text).expect_err("the model is wrong").to_string()
}

fn price(target: &Target, stage: Stage, op: Op) -> Price {
    target.model(stage).price(CostKey::Op(op))
}

#[test]
fn every_model_in_the_folder_is_built_in() {
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/cost-models")).unwrap();
    for path in folder.map(|entry| entry.unwrap().path()) {
        let target = Target::builtin(path.file_stem().unwrap().to_str().unwrap()).expect("it is built in");
        assert_eq!(target, Target::load(path.to_str().unwrap()).unwrap());
        assert!(!target.description.is_empty());
    }
}

#[test]
fn the_built_in_models_know_their_hardware() {
    let model = |name, stage| Target::builtin(name).unwrap().model(stage).clone();
    assert!(model("hsw", Stage::Vertex).features.vec4 && !model("hsw", Stage::Fragment).features.vec4);
    assert!(!model("hsw", Stage::Vertex).has(Op::ExtractU8) && model("hsw", Stage::Fragment).has(Op::ExtractU8));
    assert!(model("skl", Stage::Fragment).has(Op::Flrp) && !model("icl", Stage::Fragment).has(Op::Flrp));
    assert!(!model("rdna2", Stage::Compute).has(Op::Fpow) && model("rdna3", Stage::Compute).features.packed_16);
    assert_eq!(Target::default().name, "generic");
}

#[test]
fn unlisted_prices_fall_back_on_the_default_and_on_instructions() {
    let target = parse("[instructions]\ndefault = 2\nfdiv = 3\n[cycles]\nper_instruction = 4\nfsin = 5.5");
    assert_eq!(price(&target, Stage::Vertex, Op::Fadd), Price { instructions: 2.0, cycles: 8.0, size: 2.0 });
    assert_eq!(price(&target, Stage::Vertex, Op::Fdiv), Price { instructions: 3.0, cycles: 12.0, size: 3.0 });
    assert_eq!(price(&target, Stage::Vertex, Op::Fsin).cycles, 5.5);
    assert_eq!(price(&target, Stage::Vertex, Op::Swizzle), Price::default());
}

#[test]
fn a_stage_beats_its_file_and_a_file_beats_what_it_extends() {
    let folder = tempfile::tempdir().unwrap();
    let base = "lacks = ['fpow']\n[features]\nsaturate = true\n[vertex.instructions]\nfadd = 5\nfmul = 6";
    let child = "extends = 'base.toml'\nobjective = 'size'\n[instructions]\nfadd = 2\n\
                 [fragment]\nlacks = []\nfeatures.saturate = false\ninstructions.fadd = 3";
    std::fs::write(folder.path().join("base.toml"), base).unwrap();
    std::fs::write(folder.path().join("child.toml"), child).unwrap();
    let target = Target::load(folder.path().join("child.toml").to_str().unwrap()).unwrap();
    assert_eq!((target.name.as_str(), target.compute.objective), ("child", Objective::Size));
    assert_eq!(price(&target, Stage::Vertex, Op::Fadd).instructions, 2.0);
    assert_eq!(price(&target, Stage::Vertex, Op::Fmul).instructions, 6.0);
    assert_eq!(price(&target, Stage::Fragment, Op::Fadd).instructions, 3.0);
    assert!(target.vertex.features.saturate && !target.vertex.has(Op::Fpow));
    assert!(!target.fragment.features.saturate && target.fragment.has(Op::Fpow));
}

#[test]
fn mistakes_are_refused_with_their_line() {
    for (text, line, expected) in [
        ("\n[instructions]\nfmull = 1", 3, "`fmul`"),
        ("[vertex.features]\nsaturat = true", 2, "`saturate`"),
        ("\n\n[instrutions]", 3, "`instructions`"),
        ("[fragment]\nextends = 'skl'", 2, "unknown key `extends`"),
        ("lacks = [\n'fsat',\n'fpoww']", 3, "`fpow`"),
        ("[cycles]\nfadd = -1", 2, "not -1"),
        ("[size]\nfadd = nan", 2, "not NaN"),
        ("margin = 5", 1, "from 0 to 1,"),
        ("[instructions]\ndefault = inf", 2, "not inf"),
        ("[instructions]\nfadd = 'one'", 2, "invalid type"),
        ("[instructions]\nfnormalize = 7", 2, "no price of its own"),
        ("[features]\nvec4 = 1", 2, "boolean"),
        ("\nobjective = 'time'", 2, "`cycles`"),
        ("a_new_key = 1\nversion = 2", 2, "version 1 only"),
        ("\nextends = 'skylake'", 2, "generic, hsw"),
        ("\nvertex = 3", 2, "expected a table"),
        ("[cycles]\n'fadd@24' = 1", 2, "`fadd@64`"),
        ("[cycles]\n'fnormalize@16' = 1", 2, "no price of its own"),
        ("[pipes]\na = ['fadd']\nb = ['fadd']", 3, "one pipe"),
        ("[pipes]\na = ['textur']", 2, "`texture`"),
        ("[inline]\nintegers = [4, 1]", 2, "the lowest and the highest"),
        ("[registers]\nfiles = 4", 2, "`file`"),
        ("[registers]\nsteps = [[64, 1.2], [32, 1.3]]", 2, "rising pairs"),
        ("[registers]\nsteps = [[64, 0.5]]", 2, "rising pairs"),
        ("[registers]\nsteps = [[64]]", 2, "rising pairs"),
        ("relaxed_share = 2", 1, "from 0 to 1,"),
        ("# nothing yet\n", 1, "is empty"),
        ("version = 1\ndescription = 'soon'\n[instructions]\n[vertex]", 1, "is empty"),
        ("[size]\nfadd = 1\nfadd = 2", 3, "duplicate"),
    ] {
        let message = refusal(text);
        assert!(message.contains(expected) && message.contains(&format!("mine.toml:{line}:")), "{text}\n{message}");
    }
}

#[test]
fn an_empty_file_is_refused() {
    assert!(refusal("").contains("is empty"));
}

#[test]
fn the_files_of_the_last_release_mean_what_they_did() {
    let rdna2 = parse(include_str!("target_models/rdna2-0.2.0.toml"));
    assert_eq!(price(&rdna2, Stage::Vertex, Op::Fdiv), Price { instructions: 2.0, cycles: 5.0, size: 11.0 });
    assert_eq!(rdna2.fragment.price(CostKey::AnyTexture).instructions, 11.42);
    assert!(!rdna2.compute.minimizes_time() && rdna2.compute.margin == 0.01 && !rdna2.vertex.features.packed_16);
    assert!(rdna2.compute.inline.integers == [-16, 64] && rdna2.compute.inline.floats.contains(&4.0));
    let hsw = parse(include_str!("target_models/hsw-0.2.0.toml"));
    assert!(hsw.vertex.features.vec4 && !hsw.vertex.has(Op::ExtractU8) && hsw.fragment.has(Op::ExtractU8));
}

#[test]
fn a_bit_size_falls_back_on_its_instructions_or_on_the_plain_operation() {
    let text = "[instructions]\nextra_64_bit = 3\n'fadd@64' = 2\n[cycles]\nper_instruction = 5\n'fmul@64' = 32";
    for target in [parse(text), parse(&parse(text).to_toml())] {
        let price = |op| target.vertex.price(CostKey::Sized(op, 64));
        assert_eq!(price(Op::Fadd), Price { instructions: 2.0, cycles: 10.0, size: 2.0 });
        assert_eq!(price(Op::Fmul), Price { instructions: 4.0, cycles: 32.0, size: 4.0 });
        assert_eq!(target.vertex.sized.len(), 2);
    }
}

#[test]
fn a_cycle_of_extends_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.toml"), "extends = 'b.toml'").unwrap();
    std::fs::write(folder.path().join("b.toml"), "\nextends = './a.toml'").unwrap();
    let message = Target::load(folder.path().join("a.toml").to_str().unwrap()).unwrap_err().to_string();
    assert!(message.contains("extends itself") && message.contains("b.toml:2:"), "{message}");
}

#[test]
fn a_file_saved_on_windows_means_the_same() {
    let text = "extends = 'icl'\n[instructions]\n\tfadd = 2";
    assert_eq!(parse(&format!("\u{feff}{}", text.replace('\n', "\r\n"))), parse(text));
}

#[test]
fn a_written_model_reads_back() {
    for name in Target::builtin_names() {
        let target = Target::builtin(name).unwrap();
        let again = parse(&target.to_toml());
        assert_eq!(again.description, target.description);
        for stage in [Stage::Vertex, Stage::Fragment, Stage::Compute] {
            for (before, after) in target.model(stage).settings().into_iter().zip(again.model(stage).settings()) {
                match (before.1.as_float(), after.1.as_float()) {
                    (Some(a), Some(b)) => assert!((a - b).abs() < 1e-6, "{name} {before:?} {after:?}"),
                    _ => assert_eq!(before, after),
                }
            }
        }
    }
}

#[test]
fn the_manual_names_every_feature_and_every_key_that_is_no_operation() {
    let manual = include_str!("../docs/cost-models.md");
    let features = Features::default().to_table();
    let keys = CostKey::OTHERS.iter().map(CostKey::to_string);
    for name in keys.chain(features.keys().cloned()) {
        assert!(manual.contains(&format!("| `{name}` |")), "docs/cost-models.md has no row for `{name}`");
    }
}
