"""Job scripts for SLURM and PBS, which FireWorks' adapter fills in from my_qadapter.yaml."""

import os
import re
import shlex
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from catsieve.errors import InputError, nearest
from catsieve.execution.jobs.resources import Layout
from catsieve.execution.launchers import site

KINDS = ("SLURM", "PBS")
_FOLDER = "/CATSIEVE_FOLDER"
_SHELL_KEYS = ("pre_rocket", "rocket_launch", "post_rocket")
_CPUS_PER_TASK = re.compile(r"^#SBATCH\s(?:.*\s)?(?:-c\s*|--cpus-per-task[=\s]+)(\d+)", re.MULTILINE)


class Template:
    """The scripts that a my_qadapter.yaml describes; without a file, FireWorks' own for the given kind of queue."""

    def __init__(self, path: Path | None, usual_kind: str = "SLURM") -> None:
        site.fireworks_config()
        from fireworks.user_objects.queue_adapters.common_adapter import CommonAdapter

        given: dict[str, Any] = site.read(path) if path else {"_fw_q_type": usual_kind}
        self.path = path
        self.kind = str(given.get("_fw_q_type", "")).strip().upper()
        if not self.kind:
            raise InputError(f"{path} names no queue. Add the line `_fw_q_type: SLURM`, or PBS.")
        if self.kind not in KINDS:
            raise InputError(
                f"{path}, _fw_q_type: catsieve submits to SLURM and PBS only. {nearest(self.kind, KINDS)} For another "
                "queue, use a LaunchPad with launcher.submit false and run `qlaunch -r` yourself. To submit by hand, "
                "let `catsieve site` write a file for SLURM, and change the header of each job.sh."
            )
        if own := given.get("_fw_template_file"):
            given["_fw_template_file"] = (path or Path()).parent / Path(str(own)).expanduser()
        if misplaced := sorted(given.keys() & {"q_type", "q_name", "template_file", "timeout"}):
            raise InputError(f"{path}, {misplaced[0]}: FireWorks calls this key _fw_{misplaced[0]}.")
        given.pop("logdir", None)  # it is for qlaunch alone
        self._adapter = CommonAdapter.from_dict({**given, "_fw_q_type": self.kind})
        self.is_users_own, self.offline = bool(own), "--offline" in str(given.get("rocket_launch"))
        self.commands: dict[str, str] = self._adapter.q_commands[self.kind]
        try:
            self._check()
            self.example = self._filled(request(1, 1, Layout()), ".", "true")
        except InputError:
            raise
        except ValueError as error:  # a lone brace, or bytes that are no text
            raise InputError(f"{self._adapter.template_file}: FireWorks cannot fill it in ({error}).") from None
        # From the script, since a template or pre_rocket may ask for the threads too.
        threads = int([1, *_CPUS_PER_TASK.findall(self.example)][-1])
        on_node = str(given.get("ntasks_per_node") or given.get("ppnode") or 0)
        if not on_node.isdecimal():
            raise InputError(f"{path}: ntasks_per_node (PBS: ppnode) must be a whole number, not '{on_node}'.")
        self.layout = Layout(True, max(threads, 1), int(on_node) or None)

    def request(self, cores: int, walltime_hours: float) -> dict[str, Any]:
        """The adapter's keys that make the queue grant what the budget reserves, and no more."""
        if cores % self.layout.threads or not self.layout.fills(cores // self.layout.threads):
            raise InputError(
                f"{self.path}: launcher.cores, {cores}, does not fill whole nodes and tasks, so the queue would grant "
                "more than the budget reserves. Make it a multiple of ntasks_per_node (PBS: ppnode) × cpus_per_task."
            )
        keys = request(cores, walltime_hours, self.layout)
        # PBS starts a job with a clean environment unless it is told otherwise. `env` gives the line `#PBS -V`.
        chosen = re.search(r"^#PBS\s(?:.*\s)?-[vV]\b", self.example, re.MULTILINE)
        return keys | {"env": ""} if self.kind == "PBS" and not chosen else keys

    def script(self, keys: Mapping[str, Any], folder: str, command: str, keep_path: bool = False) -> str:
        """The job script.

        Args:
            keys: From `request`, with the job's name.
            folder: Shell text, as is `command`.
            command: What the job runs.
            keep_path: Puts back what the job's login shell drops from this process's PATH, as Debian's does.
        """
        text = self._filled(keys, folder, command)
        if re.match(r"#!.*csh", text):
            return text
        # Without the trap the shell ends at SIGTERM, and the queue kills the job before it has noted its end.
        opening = ["trap : TERM"]
        if "env" in keys and "#PBS -V" not in text:  # the user's template has no place for it
            opening.insert(0, "#PBS -V")
        if (threads := self.layout.threads) > 1:  # srun of SLURM 22.05 to 23.02 does not inherit --cpus-per-task
            opening.append(f"export OMP_NUM_THREADS={threads} SRUN_CPUS_PER_TASK={threads}")
        if keep_path:
            folders = shlex.join(filter(os.path.isabs, reversed(os.get_exec_path())))
            opening.append(f'for bin in {folders}; do case ":$PATH:" in *":$bin:"*) ;; *) PATH=$bin:$PATH;; esac; done')
        # Before the first command, where the directives end.
        lines = "\n".join(opening) + "\n"
        return re.sub(r"^(?=[ \t]*[^#\s])", lambda _: lines, text, count=1, flags=re.MULTILINE)

    def _filled(self, keys: Mapping[str, Any], folder: str, command: str) -> str:
        """Shell text is put in last, as the adapter quotes nothing and drops every line that holds two dollar signs."""
        given = {**self._adapter.to_dict(), **keys, "rocket_launch": command}
        texts = {f"CATSIEVE_{key}": str(given[key]) for key in _SHELL_KEYS if given.get(key) is not None}
        adapter = type(self._adapter).from_dict(given | {mark.removeprefix("CATSIEVE_"): mark for mark in texts})
        with warnings.catch_warnings(action="ignore"):  # about each key that only the other queue's template has
            text = adapter.get_script_str(_FOLDER)
        pattern = "|".join([rf"""(["']?){_FOLDER}\1""", *texts])
        return re.sub(pattern, lambda found: texts.get(found[0], folder), text) + "\n"

    def _check(self) -> None:
        template = Path(self._adapter.template_file)
        if not template.is_file():
            raise InputError(f"{self.path}, _fw_template_file: there is no file {template}.")
        text = template.read_text("utf-8")
        keys, in_header = _keys_in(text), _keys_in("".join(re.findall(r"^#.*\n", text, re.MULTILINE)))
        cores = "ntasks" in keys or {"nodes", "ntasks_per_node"} <= keys or {"nnodes", "ppnode"} <= keys
        if not (cores and {"walltime", "job_name", "rocket_launch"} <= keys):
            raise InputError(
                f"{template} must take a job's name, time and cores from catsieve, or the budget cannot hold. Use "
                "$${job_name}, $${walltime} and $${rocket_launch} in it, and $${ntasks} (PBS: $${nnodes}, $${ppnode})."
            )
        # FireWorks only warns of a key that the template lacks, and the job goes to the wrong partition or account.
        for key in sorted(self._adapter.keys() - keys - request(1, 1, Layout()).keys()):
            if not key.startswith("_"):
                hint = nearest("queue" if key == "partition" else key, keys)
                raise InputError(f"{self.path}, {key}: {template.name} has no place for this key. {hint}")
        for key in keys & self._adapter.keys():
            if isinstance(self._adapter[key], list | dict):
                raise InputError(f"{self.path}, {key}: this must be text. For several lines, write `{key}: |`.")
            if key in in_header and re.search(r"\n\s*\S|\$\$", str(self._adapter[key])):
                raise InputError(f"{self.path}, {key}: this goes into a directive. Write one line, with no `$$`.")


def request(cores: int, walltime_hours: float, layout: Layout) -> dict[str, Any]:
    """Keys for SLURM's template and for PBS's."""
    ranks = cores // layout.threads
    on_node = min(ranks, layout.ranks_per_node or ranks)
    minutes, seconds = divmod(max(int(3600 * walltime_hours + 1e-6), 1), 60)
    return {
        "walltime": f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}",
        **{"ntasks": ranks, "nodes": ranks // on_node, "ntasks_per_node": on_node, "time_min": None},
        **{"nnodes": ranks // on_node, "ppnode": on_node, "mppwidth": None},
    }


def _keys_in(text: str) -> set[str]:
    return set(re.findall(r"\$\$\{?(\w[\w-]*)", text))
