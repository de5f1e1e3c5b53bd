"""C identifiers made from a program's names."""

import re
import unicodedata

_LONGEST_HINT = 128


def c_word(text: str) -> str:
    """ASCII letters, digits and single inner underscores; `σ` becomes `sigma`."""  # noqa: RUF002
    spelt = (
        character if character.isascii() else unicodedata.name(character, "u").split()[-1].lower()
        for character in re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))
    )
    return "_".join(re.findall(r"[A-Za-z0-9]+", "".join(spelt))) or "x"


class Names:
    """Hands out distinct identifiers.

    Each starts with a prefix that tells its role (`g_` global, `s_` shared, `r_` register), which
    also keeps it clear of every keyword, macro and built-in name.
    """

    def __init__(self) -> None:
        self._uses: dict[str, int] = {}

    def fresh(self, prefix: str, hint: str) -> str:
        name = stem = prefix + c_word(hint[-_LONGEST_HINT:])
        while name in self._uses:
            self._uses[stem] += 1
            name = f"{stem}_v{self._uses[stem]}"
        self._uses[name] = 1
        return name
