"""The process that Oclgrind watches: it runs the built program that arrives on standard input."""

import pickle
import sys

from fus.native import Library
from fus_ir.diagnostics import Error


def main() -> None:
    path, symbol, lines, n, sizes, arrays = pickle.load(sys.stdin.buffer)
    library = Library(path, symbol, len(sizes), len(arrays), lines)
    try:
        library.run(n, [array.ctypes.data for array in arrays], sizes)
    except Error as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
