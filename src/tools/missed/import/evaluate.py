"""Runs one of Mesa's algebraic scripts, and prints the transforms that it declares as JSON.

The script's text comes on standard input, and its path is the only argument. Its `nir_algebraic` is replaced by a
module that only records, so no C is generated and Mako is not needed.
"""

from __future__ import annotations

import argparse
import ast
import contextlib
import enum
import importlib.util
import io
import json
import os
import sys
import types
from collections.abc import Iterable, Iterator
from typing import Any


class TestStatus(enum.Enum):
    """What Mesa expects of its own unit test of a transform."""

    PASS = enum.auto()
    XFAIL = enum.auto()
    UNSUPPORTED = enum.auto()


class Located(tuple[Any, ...]):
    """A tuple that knows the line on which it was written."""

    line: int


def located(items: tuple[Any, ...], line: int) -> Located:
    result = Located(items)
    result.line = line
    return result


class Locator(ast.NodeTransformer):
    """Makes every tuple that the script spells out a `Located`."""

    def visit_Tuple(self, node: ast.Tuple) -> ast.expr:
        self.generic_visit(node)
        if not isinstance(node.ctx, ast.Load):
            return node
        call = ast.Call(ast.Name("__located__", ast.Load()), [node, ast.Constant(node.lineno)], [])
        return ast.copy_location(call, node)


class Recorder:
    """Stands for `nir_algebraic.AlgebraicPass`."""

    def __init__(self) -> None:
        self.transforms: list[Any] = []

    def __call__(self, _name: str, transforms: Iterable[Any], *_rest: Any, **_options: Any) -> Recorder:
        self.transforms.extend(transforms)
        return self

    def render(self) -> str:
        return ""


class LenientParser(argparse.ArgumentParser):
    """Sends the files that a script insists on writing to nowhere."""

    def add_argument(self, *names: str, **options: Any) -> argparse.Action:
        if options.pop("required", False):
            options["default"] = os.devnull
        return super().add_argument(*names, **options)


def type_sizes(name: str) -> list[int]:
    """Stands for the function in `nir_opcodes`, when the script was copied without that file."""
    digits = "".join(filter(str.isdigit, name))
    by_kind = {"bool": [1, 8, 16, 32], "float": [16, 32, 64]}
    return [int(digits)] if digits else by_kind.get(name, [1, 8, 16, 32, 64])


def install(name: str, **members: Any) -> None:
    sys.modules[name] = types.ModuleType(name)
    vars(sys.modules[name]).update(members)


def run(source: str, path: str) -> list[Any]:
    """The transforms of the script's passes. If it makes none, those in its lists named `...optimizations`."""
    recorder = Recorder()
    sys.argv = [path]
    sys.path.append(os.path.dirname(os.path.abspath(path)))
    install("nir_algebraic", AlgebraicPass=recorder, TestStatus=TestStatus)
    install("argparse", **{**vars(argparse), "ArgumentParser": LenientParser})
    if importlib.util.find_spec("nir_opcodes") is None:
        install("nir_opcodes", type_sizes=type_sizes)
    # A stretch of a script may rely on what the top of the file defines.
    names: dict[str, Any] = {name: name for name in "abcde"}
    names.update(optimizations=[], late_optimizations=[], TestStatus=TestStatus)
    names.update(__name__="__main__", __file__=path, __located__=located)
    tree = ast.fix_missing_locations(Locator().visit(ast.parse(source, path)))
    with contextlib.redirect_stdout(io.StringIO()):
        exec(compile(tree, path, "exec"), names)  # noqa: S102 - the user asked for the script to be run
    lists = [value for name, value in names.items() if name.endswith("optimizations") and isinstance(value, list)]
    return recorder.transforms or [transform for transforms in lists for transform in transforms]


def term(value: Any) -> dict[str, Any]:
    if isinstance(value, bool):
        return {"Bool": value}
    if isinstance(value, int) and -(2**63) <= value < 2**64:
        return {"Int": value}
    if isinstance(value, float):
        return {"Float": repr(value)}
    if isinstance(value, str):
        return {"Variable": value}
    if isinstance(value, tuple) and value and isinstance(value[0], str):
        return {"Operation": [value[0], [term(operand) for operand in value[1:]]]}
    raise ValueError(f"`{value!r:.60}` is not an operation, a variable or a number")


def lines(value: Any) -> Iterator[int]:
    """Where a tuple was written, and then its parts: a helper function may have built the outer ones."""
    if isinstance(value, Located):
        yield value.line
    if isinstance(value, tuple):
        for part in value:
            yield from lines(part)


def describe(transform: Any) -> dict[str, Any]:
    if not isinstance(transform, tuple) or len(transform) < 2:
        raise ValueError("it is not a tuple of a search and a replacement")
    search, replacement, *rest = transform
    if not all(isinstance(item, (str, TestStatus)) for item in rest):
        raise ValueError("its condition is not a string")
    return {
        "search": term(search),
        "replacement": term(replacement),
        "condition": next((item for item in rest if isinstance(item, str)), None),
        "status": next((item.name for item in rest if isinstance(item, TestStatus)), None),
    }


def found(transform: Any) -> dict[str, Any]:
    line = next(lines(transform), 0)
    try:
        return {"line": line, "transform": {"Ok": describe(transform)}}
    except ValueError as error:
        return {"line": line, "transform": {"Err": str(error)}}


if __name__ == "__main__":
    json.dump([found(transform) for transform in run(sys.stdin.buffer.read().decode(), sys.argv[1])], sys.stdout)
