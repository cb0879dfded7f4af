"""Write docs/options.md from the commands' own help. A test fails while that page is out of date.

python scripts/write_options.py
"""

from collections.abc import Iterator
from enum import EnumType
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any, get_args, get_type_hints

from typer.main import get_command

from catsieve.cli.main import app

PAGE = Path(__file__).parents[1] / "docs/options.md"
INTRODUCTION = """\
<!-- Written by scripts/write_options.py. Change the commands' help, not this page. -->
# Options

This is the help of every command. Each also takes `--json`, as [commands](commands.md) describes.
"""


def commands(group: Any, prefix: str = "", heading: str = "") -> Iterator[tuple[str, str, Any]]:
    """Each command with its heading and its full name."""
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{prefix}{name} ", command.rich_help_panel)
        else:
            yield heading or command.rich_help_panel, prefix + name, command


def page() -> str:
    parts, described = [INTRODUCTION], set[str]()
    for heading, section in groupby(commands(get_command(app)), key=itemgetter(0)):
        parts.append(f"## {heading}\n")
        described.clear()
        parts += [_entry(name, command, described) for _, name, command in section]
    return "\n".join(parts)


def _entry(name: str, command: Any, described: set[str]) -> str:
    """One command. An option whose line is in `described` is only named, and the others are added to that."""
    arguments = [one for one in command.params if one.param_type_name == "argument"]
    options = [one for one in command.params if one not in arguments and "--json" not in one.opts]
    lines = [f"- `{_argument(one)}`: {_meaning(one)}" for one in arguments if one.help and one.name != "folder"]
    repeated = []
    for option in options:
        line = f"- `{_option(option, command)}`: {_meaning(option)}"
        if line in described:
            repeated.append(f"`{option.opts[0]}`")
        else:
            lines.append(line)
            described.add(line)
    if repeated:
        lines.append(f"- {', '.join(repeated)}: As above.")
    usage = " ".join([name, *map(_argument, arguments)])
    return "\n\n".join(filter(None, [f"### `{usage}`", " ".join(command.help.split()), "\n".join(lines)])) + "\n"


def _argument(argument: Any) -> str:
    name = argument.metavar or argument.name.upper()
    return name if argument.required or name.startswith("[") else f"[{name}]"


def _option(option: Any, command: Any) -> str:
    # From the annotation, because Typer's own names for types change between its releases.
    annotation = get_type_hints(command.callback)[option.name]
    enums = [one for one in (annotation, *get_args(annotation)) if isinstance(one, EnumType)]
    choices = "|".join(member.value for enum in enums for member in enum)
    value = "" if option.is_flag else option.metavar or choices or "VALUE"
    return f"{', '.join(option.opts + option.secondary_opts)} {value}".rstrip()


def _meaning(parameter: Any) -> str:
    default = parameter.show_default if isinstance(parameter.show_default, str) else parameter.default
    if default is True:
        default = f"`{parameter.opts[0]}`"
    has_default = parameter.show_default and default not in (None, "") and default is not False
    required = parameter.required and parameter.param_type_name == "option"
    remarks = [parameter.help, required and "It is required.", has_default and f"The default is {default}."]
    return " ".join(filter(None, remarks))


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
