//! What `-o` does to what is already there, and when writing fails.
#![cfg(all(feature = "cli", target_os = "linux"))]

mod common;

use common::Scratch;

/// Runs a script in which `opt` optimizes a module, and `expected` holds the result.
fn bash(script: &str) -> common::Ran {
    let start = r#"opt() { eggshade opt -q shaders/mesh.vert.spv "$@"; }; opt >expected"#;
    Scratch::new().bash(&format!("{start}\n{script}"))
}

#[test]
fn a_file_can_be_optimized_in_place_and_keeps_its_permissions() {
    let ran = bash(
        "chmod 640 shaders/mesh.vert.spv; opt -o shaders/mesh.vert.spv; cmp expected shaders/mesh.vert.spv
        umask 022; opt -o new; stat -c %a shaders/mesh.vert.spv new",
    );
    assert_eq!(ran.ok().text(), "640\n644\n");
}

#[test]
fn a_shader_is_never_replaced_by_something_else() {
    let scratch = Scratch::new();
    scratch.copy("examples/shaders", "kept");
    for (arguments, status) in [
        ("opt shaders/particles.wgsl -o shaders/particles.wgsl", 1),
        ("opt shaders/mesh.vert.spv --emit asm -o ./shaders/mesh.vert.spv", 1),
        ("rules graph --dot shaders/light.frag.spv shaders/mesh.vert.spv", 2),
        ("report --html shaders/light.frag.spv shaders/mesh.vert.spv", 2),
    ] {
        scratch.eggshade(arguments).ends_with(status);
    }
    scratch.bash("diff -r kept shaders").ok();
}

#[test]
fn a_link_stays_a_link_even_if_it_dangles() {
    bash(
        "mkdir real links; echo old >real/a; ln -s ../real/a links/a; ln -s ../real/b links/b
        for name in a b; do opt -o links/$name; test -L links/$name; cmp expected real/$name; done",
    )
    .ok();
    assert!(bash("ln -s loop loop; opt -o loop").ends_with(1).stderr.starts_with("error: loop: "));
}

#[test]
fn a_pipe_is_written_to_and_not_replaced() {
    bash("mkfifo pipe; opt -o pipe & cmp expected pipe; wait $!; test -p pipe; opt -o >(cmp expected -); wait $!").ok();
}

#[test]
fn an_open_file_is_written_through_its_descriptor() {
    bash("{ echo first; opt -o /dev/stdout; } >both; { echo first; cat expected; } | cmp - both").ok();
}

#[test]
fn a_write_that_fails_midway_leaves_the_old_file_and_nothing_else() {
    // A limit on file size fails a write just as a full disk does.
    let ran =
        bash("mkdir out; echo old >out/a; (trap '' XFSZ; ulimit -f 1; opt -o out/a) || echo $?; ls -A out; cat out/a");
    assert_eq!(ran.text(), "1\na\nold\n");
    assert!(ran.stderr.starts_with("error: out/a: File too large"), "{}", ran.stderr);
}

#[test]
fn an_interrupt_leaves_only_whole_files() {
    let ran = bash(
        "set -m; mkdir in out; for n in $(seq 200); do cp shaders/mesh.vert.spv in/$n.spv; done
        eggshade opt in -o out & until compgen -G 'out/*.spv' >/dev/null; do sleep 0.01; done
        kill -TERM $!; wait $! || true
        for file in $(ls -A out); do cmp expected out/$file; done",
    );
    ran.ok();
}

#[test]
fn a_closed_pipe_is_quiet() {
    let closed = "exec 3> >(true); wait $!
        opt >&3; eggshade completions bash >&3; eggshade --help >&3; eggshade opt shaders/saturate.nir >&3 2>&3";
    assert_eq!(bash(closed).ok().stderr, "");
}

#[test]
fn in_a_directory_only_a_result_that_differs_is_written_again() {
    let ran = bash(
        "eggshade opt shaders/*.spv -o out; cp expected single
        printf x | dd of=out/light.frag.spv conv=notrunc; touch -d 2001-01-01 out/* single
        eggshade opt shaders/*.spv -o out; opt -o single; find out single -type f -newermt 2002-01-01",
    );
    assert_eq!(ran.ok().text(), "out/light.frag.spv\nsingle\n");
}
