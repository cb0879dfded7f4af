"""Why a run of VASP ended, by what it and its launcher printed."""

import re
import signal
from pathlib import Path

from catsieve.engines.programs import ending_signal, last_lines

# Every rank may repeat the message, and add a stack trace.
_TAIL_BYTES = 1_000_000
_END_OF_BOX = re.compile(r"I REFUSE TO CONTINUE|If you are not a developer|Please submit a bug report")
_RANK_LABEL = re.compile(r"^ *\d+: ", re.MULTILINE)
# That a rank has ended, as srun, MPI and the Fortran runtimes tell it, which is never the reason.
_AFTERMATH = re.compile(
    r"^(srun|slurmstepd|mpirun|mpiexec|prterun|Abort\(|STOP\b|Image +PC|forrtl: error \(78\)|Note: The following|=)"
    r"|MPI_A(bort|BORT)|Unknown +Unknown|[0-9A-F]{16} "
)


def signal_in(folder: Path, returncode: int) -> signal.Signals | None:
    """SIGTERM or SIGKILL, if one of them ended the run from outside."""
    return ending_signal(returncode, _both_streams(folder))


def printed(folder: Path, words: str) -> bool:
    return words in _both_streams(folder)


def last_words(folder: Path) -> str:
    """To end a sentence on a failure: the error that VASP framed, or else the ends of both streams."""
    output, errors = _tail(folder / "vasp.out"), _tail(folder / "std_err.txt")
    if box := _box(output) or _box(errors):
        return f"; VASP says: {box}"
    own_errors = "\n".join(line for line in errors.splitlines() if not _AFTERMATH.search(line.strip()))
    ends = {"std_err.txt": last_lines(own_errors) or last_lines(errors), "vasp.out": last_lines(output)}
    return "".join(f"; {name} ends: {said}" for name, said in ends.items() if said)


def _box(text: str) -> str:
    """The sentences in the first frame that ends a run. Its heading is drawn with words of one letter each."""
    if not (end := _END_OF_BOX.search(text)):
        return ""
    framed = []
    for line in reversed(text[: end.start()].splitlines()[:-1]):
        if not line.startswith("|"):
            break
        framed.append(line.strip("| "))
    sentences = [line for line in reversed(framed) if re.search(r"([A-Za-z])(?!\1)[A-Za-z]", line)]
    return " ".join(" ".join(dict.fromkeys(sentences)).split())[:400]


def _both_streams(folder: Path) -> str:
    return _tail(folder / "std_err.txt") + _tail(folder / "vasp.out")


def _tail(path: Path) -> str:
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - _TAIL_BYTES, 0))
        return _RANK_LABEL.sub("", file.read().decode(errors="replace"))
