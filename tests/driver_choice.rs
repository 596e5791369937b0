//! `opt --driver`: the variants, and the choice among them by a stand-in for the driver.
#![cfg(feature = "vulkan")]

mod common;

use std::cell::RefCell;

use eggshade::internals::ir::Order;
use eggshade::internals::pipeline::{Scope, Variant};
use eggshade::internals::tools::tune::{Figures, choose};
use eggshade::{Emit, FloatMode, Optimized, Options, Program};

const HEADER: &str = "#version 450
    #extension GL_EXT_control_flow_attributes : require
    layout(location=0) in vec4 i; layout(location=0) out vec4 o; layout(binding=0) uniform sampler2D t;
    layout(binding=1) buffer B { float memory[]; };";

/// A branch too large to become selects, a product that can fuse, and a factor to take out.
const BRANCHY: &str = "vec4 x = i; if (i.x > 0.0) x = sin(x) * cos(x) + i.wzyx; o = x * i.y * 3.0 + i * i.y * 3.0;";

fn program(stage: &str, body: &str) -> Option<Program> {
    Some(Program::from_words(&common::glsl(stage, &format!("{HEADER} void main() {{ {body} }}"))?).unwrap())
}

fn written(program: &Program, variant: Variant) -> Optimized {
    program.optimize(Emit::Spirv, &Options { variant, ..Options::default() }).unwrap()
}

fn text(module: &[u8]) -> String {
    common::disassemble(&common::to_words(module)).expect("spirv-dis comes with spirv-val")
}

/// A driver that finds a module cheaper for each of `likes` in it, and slower for `slow`.
fn driver(likes: &[&str], slow: &str) -> impl Fn(&[u8]) -> Result<Figures, String> {
    move |module| {
        let text = text(module);
        let cost = likes.iter().filter(|&like| !text.contains(like)).count() as f64;
        Ok(Figures { cost, cycles: Some(if text.contains(slow) { 120.0 } else { 100.0 }), width: 8, widest: 16 })
    }
}

fn chosen(compile: &dyn Fn(&[u8]) -> Result<Figures, String>) -> Option<(Program, Optimized)> {
    let program = program("frag", BRANCHY).filter(|_| common::have("spirv-dis"))?;
    let result = choose(&program, &Options::default(), compile).unwrap();
    Some((program, result))
}

#[test]
fn changes_that_pay_add_up() {
    let Some((_, result)) = chosen(&driver(&[" Flatten", " Fma "], "nothing")) else { return };
    assert!(text(&result.bytes).contains(" Flatten") && text(&result.bytes).contains(" Fma "));
    assert_eq!(result.outcome.warnings, [""; 0]);
}

#[test]
fn a_shorter_result_that_is_much_slower_or_narrower_is_passed_over() {
    let narrowing = |module: &[u8]| {
        let widest = if text(module).contains(" Flatten") { 8 } else { 16 };
        Ok(Figures { widest, ..driver(&[" Flatten", " Fma "], "nothing")(module)? })
    };
    for result in [chosen(&driver(&[" Flatten", " Fma "], " Flatten")), chosen(&narrowing)] {
        let Some((_, result)) = result else { return };
        assert!(!text(&result.bytes).contains(" Flatten") && text(&result.bytes).contains(" Fma "));
    }
}

#[test]
fn the_input_is_kept_if_the_driver_likes_it_best_and_no_module_is_compiled_twice() {
    let seen = RefCell::new(Vec::<Vec<u8>>::new());
    let likes_variables = |module: &[u8]| {
        assert!(seen.borrow().iter().all(|earlier| earlier != module));
        seen.borrow_mut().push(module.to_vec());
        driver(&["%x = OpVariable"], "nothing")(module)
    };
    let Some((program, result)) = chosen(&likes_variables) else { return };
    assert_eq!(result.bytes, common::to_bytes(program.words().unwrap()));
    assert_ne!(result.bytes, written(&program, Variant::default()).bytes);
}

#[test]
fn if_the_driver_takes_nothing_the_model_decides_and_says_so() {
    let Some((program, result)) = chosen(&|_| Err("it crashed".into())) else { return };
    assert_eq!(result.bytes, written(&program, Variant::default()).bytes);
    assert_eq!(result.outcome.warnings, ["the cost model decided alone, as it crashed"]);
}

#[test]
fn only_small_branches_that_no_position_needs_are_flattened() {
    for (stage, body, flattened) in [
        ("frag", BRANCHY, 1),
        ("frag", "o = i; if (i.x > 0.0) o = sin(sin(sin(sin(sin(sin(sin(i)))))));", 0),
        ("frag", "o = i; if (i.x > 0.0) o = textureLod(t, i.xy, 0.0);", 0),
        ("frag", "o = i; if (i.x > 0.0) while (o.x < 9.0) o.x *= i.y;", 0),
        ("frag", "o = i; [[dont_flatten]] if (i.x > 0.0) o = sin(sin(sin(i)));", 0),
        ("vert", "gl_Position = i; o = i; if (i.x > 0.0) o = sin(sin(sin(i)));", 1),
        ("vert", "gl_Position = i; o = i; if (i.x > 0.0) gl_Position = sin(sin(sin(i)));", 0),
    ] {
        let Some(program) = program(stage, body).filter(|_| common::have("spirv-dis")) else { return };
        let result = written(&program, Variant { flattens: Some(24), ..Scope::Everything.into() });
        assert_eq!(text(&result.bytes).matches(" Flatten").count(), flattened, "{body}");
    }
}

#[test]
fn another_order_is_valid_and_moves_nothing_past_a_store() {
    let body = "o = sin(sin(texture(t, i.xy))); o += texture(t, i.zw) * memory[0];
                memory[int(i.x)] = o.x;
                o += memory[0] * cos(i);";
    let Some(program) = program("frag", body).filter(|_| common::have("spirv-dis")) else { return };
    let in_order = |order| written(&program, Variant { order, ..Scope::Everything.into() });
    let landmarks = |result: &Optimized| {
        let text = text(&result.bytes);
        let lines = text.lines().filter_map(|line| {
            ["OpImageSample", " Sin ", "OpLoad %float", "OpStore"].into_iter().find(|&word| line.contains(word))
        });
        lines.collect::<Vec<_>>()
    };
    let source = landmarks(&in_order(Order::Source));
    assert_eq!(source[..4], ["OpImageSample", " Sin ", " Sin ", "OpImageSample"]);
    assert_eq!(landmarks(&in_order(Order::BreadthFirst))[..4], ["OpImageSample", "OpImageSample", " Sin ", " Sin "]);
    for order in (0..8).map(Order::Shuffled).chain([Order::BreadthFirst]) {
        let result = in_order(order);
        common::validate(&common::to_words(&result.bytes));
        assert_eq!(landmarks(&result)[4..], source[4..], "{order:?}");
    }
}

#[test]
fn every_change_computes_the_same() {
    let Some(program) = program("frag", BRANCHY) else { return };
    let mut variant = Variant::from(Scope::Everything);
    for change in Variant::CHANGES {
        change(&mut variant);
        let result = written(&program, variant);
        common::validate(&common::to_words(&result.bytes));
        assert!(program.verify(&result, FloatMode::Default).unwrap() > 0, "{variant:?}");
    }
}

#[test]
fn a_branch_that_asks_to_stay_does_not_become_a_select() {
    for (hint, selects) in [("", 1), ("[[dont_flatten]]", 0)] {
        let body = format!("float x = i.y; {hint} if (i.x > 0.0) x = sin(x); o = vec4(x);");
        let Some(program) = program("frag", &body).filter(|_| common::have("spirv-dis")) else { return };
        assert_eq!(text(&written(&program, Scope::Everything.into()).bytes).matches("OpSelect ").count(), selects);
    }
}
