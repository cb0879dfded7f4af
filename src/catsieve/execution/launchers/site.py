"""The user's FireWorks files: finding them, reading them, and writing first versions."""

import re
import shlex
import sys
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

from pydantic import RootModel

from catsieve.campaign.folder import FILE_NAME, Campaign, open_campaign
from catsieve.config import load_yaml
from catsieve.errors import InputError
from catsieve.files import TEMPLATES, write_whole

Kind = Literal["launchpad", "fworker", "qadapter"]
_SETTING = {"launchpad": "LAUNCHPAD_LOC", "fworker": "FWORKER_LOC", "qadapter": "QUEUEADAPTER_LOC"}


def fireworks_config() -> ModuleType:
    """Import FireWorks, which reads FW_config.yaml and reports its choices on standard output as it loads."""
    try:
        with redirect_stdout(sys.stderr):
            from fireworks import fw_config
    except Exception as error:
        raise InputError(f"FireWorks cannot start: {error}. Check FW_config.yaml.") from None
    return fw_config


def find(kind: Kind, campaign: Campaign | None) -> Path | None:
    """The file that campaign.yaml names, else the one beside it, else FireWorks' own choice."""
    path, chosen = None, getattr(fireworks_config(), _SETTING[kind])
    if campaign:
        beside = campaign.folder / f"my_{kind}.yaml"
        path = getattr(campaign.config.launcher, f"{kind}_file", None) or (beside if beside.exists() else None)
        if path and not path.is_file():
            raise InputError(f"{campaign.folder / FILE_NAME}, launcher.{kind}_file: there is no file {path}.")
    if path is None and chosen and not Path(chosen).is_file():
        raise InputError(f"FW_config.yaml, {_SETTING[kind]}: there is no file {chosen}.")
    return path or (Path(chosen).resolve() if chosen else None)


def read(path: Path) -> dict[str, Any]:
    """The keys that have a value. An error never quotes the file, which may hold a password."""
    try:
        given = load_yaml(path, RootModel[dict[str, Any]]).root
    except InputError as error:
        line = re.match(r", line \d+", str(error).removeprefix(str(path)))
        raise InputError(
            f"{path}{line[0] if line else ''}: this is not valid YAML. Write one `key: value` a line, each key once, "
            "and put quotes around a value that holds punctuation."
        ) from None
    return {key: value for key, value in given.items() if value is not None}


@dataclass(frozen=True)
class SiteFiles:
    written: list[Path]
    kept: list[Path]
    """Those that existed already."""


def write_site_files(folder: Path | str, queue: str = "slurm") -> SiteFiles:
    """Put FireWorks' files beside campaign.yaml, to be filled in. Only a LaunchPad needs more than the queue's.

    Args:
        folder: The campaign's folder.
        queue: `slurm` or `pbs`.
    """
    if queue not in ("slurm", "pbs"):
        raise InputError(f"There are no files for the queue '{queue}'. Choose slurm or pbs.")
    campaign, files = open_campaign(folder), SiteFiles([], [])
    sources = {"my_qadapter.yaml": f"my_qadapter_{queue}.yaml"}
    if campaign.config.launcher.kind not in ("queue", "hand"):
        sources |= {name: name for name in ("my_launchpad.yaml", "my_fworker.yaml")}
    for name, source in sources.items():
        path = campaign.folder / name
        if path.exists():
            files.kept.append(path)
            continue
        text = (TEMPLATES / "fireworks" / source).read_text("utf-8")
        write_whole(path, text.replace("CAMPAIGN", shlex.quote(str(campaign.folder))))
        if name == "my_launchpad.yaml":
            path.chmod(0o600)  # before a password is typed into it
        files.written.append(path)
    return files
