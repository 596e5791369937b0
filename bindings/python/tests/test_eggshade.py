"""Tests of the installed package. The `eggshade` command must be on PATH."""

import struct
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import eggshade
import pytest

SHADERS = Path(__file__).parents[3] / "examples" / "shaders"
MESH = (SHADERS / "mesh.vert.spv").read_bytes()
WGSL = """
@id(3) override gain: f32 = 2;
@group(1) @binding(2) var<uniform> u: vec4f;
@group(1) @binding(3) var<uniform> idle: vec4f;
@vertex fn main(@location(0) v: f32, @location(1) i: u32) -> @builtin(position) vec4f {
    return vec4(v * (u.x * u.y + u.z * gain) / (u.w * u.w + u.x * u.z + 1), v, u[i], 1);
}"""


def command(shader: bytes, *flags: str | Path) -> bytes:
    return subprocess.run(["eggshade", "opt", "-", *flags], input=shader, stdout=subprocess.PIPE, check=True).stdout


@pytest.mark.parametrize(
    ("shader", "options", "flags"),
    [
        (MESH, {"target": "hsw", "verify": True}, "--target hsw --verify"),
        (MESH, {"float": "exact", "undef": None}, "--float exact"),
        (MESH, {"strip_debug": True, "small": True, "compact_ids": True}, "--strip-debug --small --compact-ids"),
        (MESH, {"emit": "asm", "effort": "low", "undef": "keep"}, "--emit asm --effort low --undef keep"),
        (MESH, {"emit": "nir", "disable": ["matrices", "vectorize"]}, "--emit nir --disable matrices,vectorize"),
        (MESH, {"emit": "wgsl", "flip_y": True}, "--emit wgsl --flip-y"),
        (WGSL.encode(), {"flip_y": False, "point_size": True}, "--no-flip-y --point-size"),
        (WGSL.encode(), {"no_bounds_checks": True, "strip_unused": True}, "--no-bounds-checks --strip-unused"),
        (WGSL.encode(), {"specialize": {3: 0.5}}, "--specialize 3=0.5"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_options_give_the_bytes_of_the_command(shader: bytes, options: dict[str, Any], flags: str) -> None:
    assert eggshade.optimize(shader, **options) == command(shader, *flags.split()) != eggshade.optimize(shader)


@pytest.mark.parametrize("name", ["light.frag.spv", "particles.wgsl", "saturate.nir"])
def test_defaults_are_those_of_the_command(name: str) -> None:
    shader = (SHADERS / name).read_bytes()
    assert eggshade.optimize(bytearray(shader)) == command(shader)


def test_rules_are_screened_and_can_be_disabled(tmp_path: Path) -> None:
    rules = tmp_path / "mine.rules"
    rules.write_text("(rule even-product (iand (imul ?a (iadd ?a 1)) 1) 0)")
    assert eggshade.optimize(MESH, disable=["even-product"], rules=rules) == eggshade.optimize(MESH)
    rules.write_text("(rule wrong (iadd ?a 1) ?a)")
    with pytest.raises(eggshade.Error, match="wrong"):
        eggshade.Optimizer(rules=[rules])


def test_the_report_and_the_warnings_reach_the_caller() -> None:
    output = eggshade.Optimizer(target="icl").optimize(MESH)
    assert (output.changed, output.warnings) == (True, [])
    assert 0 < output.after.instructions < output.before.instructions
    with pytest.warns(UserWarning, match="`gain`"):
        assert eggshade.optimize(WGSL, emit="wgsl").decode() == WGSL


@pytest.mark.parametrize(
    ("shader", "options", "error", "cause"),
    [
        (MESH[:-6], {}, eggshade.Error, "cut short"),
        ("fn main() {\n let a = b; }", {}, eggshade.Error, "2:10"),
        (MESH, {"target": "rdna9"}, eggshade.Error, "rdna9"),
        (MESH, {"preshader_size": 8}, eggshade.Error, "16"),
        (MESH, {"taget": "icl"}, eggshade.Error, "taget"),
        (MESH, {"specialize": {7: True}}, eggshade.Error, "`7`"),
        (MESH, {"preshader": (0, 7)}, TypeError, "Optimizer"),
        (SHADERS, {}, TypeError, "bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_raises(shader: bytes, options: dict[str, Any], error: type[Exception], cause: str) -> None:
    with pytest.raises(error, match=cause):
        eggshade.optimize(shader, **options)


def test_a_preshader_is_that_of_the_command_and_runs(tmp_path: Path) -> None:
    source = b"""@group(1) @binding(2) var<uniform> u: vec4f;
        @fragment fn main(@location(0) v: f32) -> @location(0) f32 {
            return v * sqrt(exp2(u.x) * u.y + exp2(u.z) * u.w);
        }"""
    output = eggshade.Optimizer(preshader_size=16, preshader=(0, 7), preshader_name="sky").optimize(source)
    command(source, "--preshader", "0:7", "--preshader-size", "16", "-o", tmp_path / "sky.spv")
    assert output.preshader
    saved = [(tmp_path / f"sky.spv{suffix}").read_bytes() for suffix in ["", ".preshader.json", ".preshader.h"]]
    assert saved == [output.data, output.preshader.to_json().encode(), output.preshader.to_c().encode()]

    preshader = eggshade.Preshader.from_json(saved[1].decode())
    assert [(block.set, block.binding) for block in [*preshader.inputs, preshader.output]] == [(1, 2), (0, 7)]
    assert struct.unpack_from("f", preshader.run(struct.pack("4f", 1, 2, 2, 3))) == (4,)
    with pytest.raises(eggshade.Error):
        preshader.run(b"short")
    assert eggshade.Optimizer().optimize(source).preshader is None


def test_threads_share_an_optimizer() -> None:
    optimizer = eggshade.Optimizer(target="rdna2")
    with ThreadPoolExecutor(4) as pool:
        results = {output.data for output in pool.map(optimizer.optimize, [MESH] * 8)}
    assert results == {command(MESH, "--target", "rdna2")}


def test_other_threads_run_meanwhile() -> None:
    optimizer, interval = eggshade.Optimizer(), sys.getswitchinterval()
    stop = threading.Event()

    def work() -> None:
        for _ in range(200):
            optimizer.optimize(MESH)
            if stop.is_set():
                return
        pytest.fail("the main thread never ran")

    # The worker now keeps the GIL until it gives it up by itself.
    sys.setswitchinterval(1000)
    try:
        with ThreadPoolExecutor(1) as pool:
            worker = pool.submit(work)
            stop.set()
            worker.result()
    finally:
        sys.setswitchinterval(interval)
