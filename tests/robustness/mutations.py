"""Spoils programs and JSON data at random, mostly so slightly that the later stages still run."""

import re
from copy import deepcopy
from functools import cache

from fus_compiler.frontend.builder import Assumptions, Builder
from fus_compiler.frontend.lexer import KEYWORDS
from fus_compiler.frontend.library import library_names
from fus_compiler.frontend.source import Place, Source
from fus_ir.types import DType

TOKEN = re.compile(r'"[^"\n]*"|[\w.]*\d[\w.]*|\w+|\*\*|//|<<|>>|->|[<>=!]=|\S')
OPERATORS = "+ - * / // % ** @ & | ^ << >> < <= == != and or".split()  # noqa: SIM905
NUMBERS = """0 1 1 2 2 3 -1 -4 33 64 0.0 0.5 -0.0 1e39 1e308 1e-320 2j nan inf True False
    2147483648 4294967296 0x7FFFFFFFFFFFFFFF 0xFFFFFFFFFFFFFFFF (-2**63)""".split()  # noqa: SIM905
ODDITIES = ["None", "...", "()", "[]", '"ij,j"', '"i->"', '"ii"', "zeros(0)", "eye(2)", "range(2)"]
STATEMENTS = [
    "N = E;", "N += E;", "N[I] = E;", "N[I, I] *= E;", "N, N = E, E;", "N, N = E;", "T N = E;",
    "T[2] N;", "if E { S }", "if E { S } else { S }", "for N in range(E) { S S }",
    "for N in range(3) { S if E { break; } S }", "for N in range(E, E, -2) { S continue; }",
    "for N in range(100) { S }", "def F(N, N = E) { S return E; } N = F(E);",
    "def F(T[p] N) { if E { return E; } return E; } N = F(E);",
    "def F(N, b) { return E; } N = batch.scan(F, E);", "output N;", "draw N as between(E, E);",
]  # fmt: skip
EXPRESSIONS = [
    "(E O E)", "(E O E)", "-E", "~E", "(not E)", "N[I]", "N[I, I]", "E[I]", "E.T", "E.real",
    "E.shape", "L(E)", "L(E)", "L(E, E)", "L(E, E)", "L(E, E, E)", "L(E, axis=E)", "T(E)", "[E, E]",
    "(E, E)", "(E if E else E)", "batch.B(E)", "batch.B(E, E)", "batch.B(E, E, E)", "batch.B()",
]  # fmt: skip
INDICES = ["E", "E", "0", ":", "E:", ":E", "::-1", "E:E:E", "None", "...", "[0, 1]"]
EVERY_KIND_OF_NAME = """input f32[3] x; input f32[3, 3] A; input i32 k; input u32 m; input bool c;
    input c64 z; input f16[3] h; uniform f32 u; table f32[V, 3] t; table i32[3] s; y = x; w = 0;"""


@cache
def _library():
    names = library_names(Builder(Assumptions(), Place(Source("", "", ""), 0)))
    return sorted(names), sorted(names["batch"].functions)


def written(random, template, names, depth=2):
    """Fills in each capital letter of the template, by the grammar."""
    library, across = _library()
    leaves = random.choice([names] * 6 + [NUMBERS] * 3 + [ODDITIES])
    choices = {
        "S": STATEMENTS if depth > 0 else STATEMENTS[:3],
        "E": EXPRESSIONS if depth > 0 and random.random() < 0.45 else None,
        "I": INDICES,
    }
    words = {"N": names, "O": OPERATORS, "T": list(DType), "L": library, "B": across, "E": leaves}
    function = f"own{random.randrange(1000)}"

    def filled(match):
        if inner := choices.get(match[0]):
            return written(random, random.choice(inner), names, depth - 1)
        return function if match[0] == "F" else random.choice(words[match[0]])

    return re.sub(r"(?<![.\w])[SEINOTLF]\b|(?<=\.)B\b", filled, template)


def invented_program(random):
    names = [*"xAkmczhutsywV", "x", "A", "k"]
    template = random.choice(["y = X;", "y = X;", "S", "S S"]).replace(
        "X", random.choice(EXPRESSIONS)
    )
    return f"{EVERY_KIND_OF_NAME}\n{written(random, template, names)}\noutput y, w;"


def mutated_program(random, text):
    tokens = TOKEN.findall(re.sub("#.*", "", text))
    names = [t for t in tokens if t.isidentifier() and t not in (*KEYWORDS, *_library()[0])]
    for _ in range(random.choice([1, 1, 2, 4])):
        token = tokens[place := random.randrange(len(tokens))]
        kinds = (OPERATORS, list(DType), _library()[0], _library()[1], KEYWORDS)
        if token in (";", "{"):
            tokens[place] += written(random, "S", names)
        elif token in names or token[:1].isdigit():
            tokens[place] = written(random, "E", names)
        elif alike := next((kind for kind in kinds if token in kind), None):
            tokens[place] = random.choice(alike)
        elif random.random() < 0.2:
            tokens[place] = random.choice(["", *tokens])
    return " ".join(tokens)


def mutated_bytes(random, content):
    for _ in range(random.choice([1, 2, 8])):
        start, other = (random.randrange(len(content) + 1) for _ in range(2))
        letter = chr(random.choice([random.randrange(128), random.randrange(0xD000)])).encode()
        new = random.choice([b"", letter, letter, random.randbytes(1), content[other : other + 9]])
        end = random.choice([start, start + 1, start + 1, start + 9, len(content)])
        content = content[:start] + new + content[end:]
    return content


INTEGERS = [
    0,
    0,
    1,
    1,
    2,
    3,
    4,
    -1,
    7,
    16,
    32,
    33,
    1024,
    2**20,
    2**30,
    2**31,
    2**63,
    -(2**63),
    10**400,
]
STRANGERS = [None, True, 0.5, 1e300, float("nan"), "", "nan", "V", "%0", "a/b", [], [0], {}]


def _places(data, field=None):
    """Each entry's container, its key, and the name of the field that it is or stands in."""
    for key in data if isinstance(data, dict) else range(len(data)):
        its_field = key if isinstance(key, str) else f"{field}[]"
        yield data, key, its_field
        if isinstance(data[key], dict | list) and key != "lines":
            yield from _places(data[key], its_field)


def mutated_data(random, data, donors):
    """`donors` are more data of the same format, from which parts are grafted."""
    data, parts = deepcopy(data), [place for donor in donors for place in _places(donor)]
    for _ in range(random.choice([1, 1, 1, 2, 3])):
        # By field first, or nearly every edit would be to a position.
        places = list(_places(data))
        field = random.choice(sorted({field for _, _, field in places}))
        container, key, _ = random.choice([place for place in places if place[2] == field])
        old, how = container[key], random.randrange(10)
        alike = [c[k] for c, k, its_field in parts if its_field == field] or [old]
        graft = deepcopy(random.choice(alike))
        if how == 0:
            del container[key]
        elif how == 1:
            container[key] = deepcopy(random.choice(STRANGERS))
        elif how < 4 and isinstance(old, str | int):
            data = replaced(data, old, graft if isinstance(old, str) else random.choice(INTEGERS))
        elif how < 8 and isinstance(old, int | float):
            container[key] = not old if isinstance(old, bool) else random.choice(INTEGERS)
        elif how < 6 and isinstance(old, dict) and isinstance(graft, dict):
            container[key] = graft | old
        elif how < 7 and isinstance(container, list):
            moved = container.pop(key) if how == 6 else graft
            container.insert(random.randrange(len(container) + 1), moved)
        else:
            container[key] = graft
    return data


def replaced(data, old, new):
    """Everywhere, keys too, so that what agreed still does."""
    if isinstance(data, dict):
        key_for = {old: new} if isinstance(new, str) else {}
        return {
            key_for.get(key, key): item if key == "version" else replaced(item, old, new)
            for key, item in data.items()
        }
    if isinstance(data, list):
        return [replaced(item, old, new) for item in data]
    return new if data == old and type(data) is type(old) else data
