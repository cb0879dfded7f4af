"""New sheets beside the user's own, which is never written to."""

from collections.abc import Sequence
from pathlib import Path

from catsieve.errors import InputError
from catsieve.files import TABLE_ENDINGS, WORKFLOWS, check_output, write_whole
from catsieve.tables import Table, fold, write_table


def write_beside(path: Path, table: Table, added: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Write rows under the table's own columns and then `added`. An own column of such a name is marked as earlier."""
    check_output(path, TABLE_ENDINGS, table.path)
    taken = {fold(name) for name in added}
    own = [f"{name} (earlier)" if fold(name) in taken else name for name in table.columns]
    write_table(path, [*own, *added], rows, like=table)


def copy_examples(folder: Path | str) -> list[Path]:
    """Put the synthetic example sheet and the RWGS space file in a folder, keeping any that the user has changed."""
    copies = {Path(folder) / source.name: source.read_bytes() for source in sorted((WORKFLOWS / "lab").iterdir())}
    for path, content in copies.items():
        if path.exists() and path.read_bytes() != content:
            raise InputError(f"{path} exists already. Move it, or give another folder.")
    Path(folder).mkdir(parents=True, exist_ok=True)
    for path, content in copies.items():
        write_whole(path, content)
    return list(copies)
