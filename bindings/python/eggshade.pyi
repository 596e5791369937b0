from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import Literal, TypeAlias, TypedDict, final, type_check_only

from typing_extensions import Self, Unpack

__all__ = ["Block", "Cost", "Error", "Optimizer", "Output", "Preshader", "__version__", "optimize"]
__version__: str

_Value: TypeAlias = bool | int | float

@type_check_only
class _Options(TypedDict, total=False):
    target: str | PurePath
    effort: Literal["low", "normal", "high"]
    float: Literal["default", "exact", "fast"]
    undef: Literal["zero", "nan", "cheapest", "keep"] | None
    rules: list[str | PurePath] | str | PurePath
    disable: Sequence[str]
    specialize: Mapping[int, _Value] | Mapping[str, _Value] | Mapping[int | str, _Value]
    no_bounds_checks: bool
    flip_y: bool | None
    point_size: bool
    strip_debug: bool
    strip_nonsemantic: bool
    strip_unused: bool
    compact_ids: bool
    small: bool
    emit: Literal["spirv", "wgsl", "nir", "asm"] | None
    verify: bool

@type_check_only
class _OptimizerOptions(_Options, total=False):
    preshader: tuple[int, int] | None
    preshader_size: int
    preshader_name: str

class Error(ValueError): ...

def optimize(shader: bytes | bytearray | str, **options: Unpack[_Options]) -> bytes: ...

@final
class Optimizer:
    def __new__(cls, **options: Unpack[_OptimizerOptions]) -> Self: ...
    def optimize(self, shader: bytes | bytearray | str) -> Output: ...

@final
class Output:
    @property
    def data(self) -> bytes: ...
    @property
    def before(self) -> Cost: ...
    @property
    def after(self) -> Cost: ...
    @property
    def changed(self) -> bool: ...
    @property
    def warnings(self) -> list[str]: ...
    @property
    def preshader(self) -> Preshader | None: ...

@final
class Cost:
    @property
    def instructions(self) -> float: ...
    @property
    def cycles(self) -> float: ...
    @property
    def size(self) -> float: ...
    @property
    def registers(self) -> float: ...

@final
class Block:
    @property
    def set(self) -> int | None: ...
    @property
    def binding(self) -> int | None: ...
    @property
    def size(self) -> int: ...

@final
class Preshader:
    @staticmethod
    def from_json(text: str) -> Preshader: ...
    def to_json(self) -> str: ...
    def to_c(self) -> str: ...
    @property
    def inputs(self) -> list[Block]: ...
    @property
    def output(self) -> Block: ...
    def run(self, *inputs: bytes | bytearray) -> bytes: ...
