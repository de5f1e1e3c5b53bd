"""What to say about a name that means nothing here: it is misspelt, or foreign."""

from collections.abc import Iterable

from fus_compiler.frontend.graph import Tensor
from fus_compiler.frontend.source import Fault, nearest
from fus_compiler.frontend.tables import Table
from fus_compiler.frontend.values import Namespace

# fmt: off
METHODS = (
    "sum", "prod", "mean", "min", "max", "argmin", "argmax", "any", "all", "cumsum", "sort",
    "argsort", "reshape", "transpose", "swapaxes", "dot", "trace", "clip", "round", "conj",
)
"""The library's functions that NumPy's arrays have as methods."""

_SPELLINGS = {
    "float": "f32", "double": "f64", "int": "i32", "long": "i64", "size_t": "i64",
    "float32": "f32", "float64": "f64", "int32": "i32", "int64": "i64", "int32_t": "i32",
    "int64_t": "i64", "float2": "f32[2]", "float3": "f32[3]", "float4": "f32[4]", "vec2": "f32[2]",
    "vec3": "f32[3]", "vec4": "f32[4]", "mat3": "f32[3, 3]", "mat4": "f32[4, 4]",
    "uint32": "u32", "uint64": "u64", "uint32_t": "u32", "uint64_t": "u64", "unsigned": "u32",
    "uint8": "u8", "uint8_t": "u8", "half": "f16", "float16": "f16", "bfloat16": "bf16",
    "complex64": "c64", "complex128": "c128", "complex": "x + 1j * y", "conjugate": "conj",
    "real": "z.real", "imag": "z.imag", "angle": "arctan2(z.imag, z.real)",
    "true": "True", "false": "False", "M_PI": "pi", "INFINITY": "inf", "newaxis": "None",
    "fabs": "abs", "absolute": "abs", "fmin": "minimum", "fmax": "maximum", "asin": "arcsin",
    "acos": "arccos", "atan": "arctan", "atan2": "arctan2", "ln": "log", "rint": "round",
    "pow": "a ** b", "power": "a ** b", "square": "x ** 2", "rsqrt": "1 / sqrt(x)",
    "fmod": "a % b", "mod": "a % b", "clamp": "clip", "length": "norm", "inverse": "inv",
    "identity": "eye", "diagonal": "diag", "array": "[1, 2, 3]", "asarray": "[1, 2, 3]",
    "hstack": "concatenate", "vstack": "concatenate", "cat": "concatenate",
    "ones_like": "zeros_like(x) + 1", "full": "zeros(shape) + value",
}
_ATTRIBUTE_SPELLINGS = {
    "astype": "f32(x)", "flatten": "x.reshape(-1)", "ravel": "x.reshape(-1)",
    "size": "len(x.reshape(-1))", "ndim": "len(x.shape)", "length": "len(x)", "t": "x.T",
    "H": "conj(x.T)", "conjugate": "x.conj()", "mT": "swapaxes(x, -1, -2)", "diagonal": "diag(x)",
    "x": "v[0]", "y": "v[1]", "z": "v[2]", "w": "v[3]",
}
# fmt: on
_MODULES = ("np", "numpy", "jnp", "torch", "math", "scipy", "linalg", "std")
_THREAD_NAMES = ("threadIdx", "blockIdx", "blockDim", "gridDim", "__syncthreads")


def unknown_name(name: str, visible: Iterable[str], is_hidden: bool) -> Fault:
    if is_hidden:
        hint = (
            "pass it as an argument: a function sees only `param`s, uniforms, tables and functions"
        )
        return Fault(f"a function cannot see `{name}`", hint=hint)
    return Fault(f"`{name}` is not defined", hint=_hint(name, [n for n in visible if n[0] != "_"]))


def _hint(name: str, visible: list[str]) -> str | None:
    if name in _MODULES:
        return f"leave `{name}.` off: write `sqrt(x)`, `inv(A)`"
    if name in _THREAD_NAMES:
        return "a program says what happens to one element; fus chooses the threads"
    if name in ("auto", "var", "let"):
        return "a new name needs no keyword: write `x = 1;`"
    if name == "range":
        return "`range` stands only in a `for` loop; `arange(n)` is an array"
    for plain in (name, name.strip("_").removesuffix("f")):  # C's `sqrtf`, CUDA's `__expf`
        if plain in _SPELLINGS or (plain in visible and len(plain) > 2):
            return f"write `{_SPELLINGS.get(plain, plain)}`"
    return nearest(name, visible)


def unknown_member(namespace: Namespace, name: str) -> Fault:
    hint = nearest(name, namespace.functions) or f"it has {', '.join(namespace.functions)}"
    return Fault(f"`{namespace.name}` has no function `{name}`", hint=hint)


def unknown_attribute(x: Tensor | Table, name: str) -> Fault:
    if name in METHODS:
        return Fault(f"`{name}` is a method", hint=f"call it: `x.{name}()`")
    hint = nearest(name, (*METHODS, "T", "shape")) or f"if it is a function, write `{name}(x)`"
    if name in _ATTRIBUTE_SPELLINGS:
        hint = f"write `{_ATTRIBUTE_SPELLINGS[name]}`"
    if name == "copy":
        hint = "assignment copies, so leave it off"
    return Fault(f"{x} has no attribute `{name}`", hint=hint)
