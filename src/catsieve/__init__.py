"""Find the most stable catalyst structures with as few DFT calculations as possible.

The names below are the Python interface. Each is imported when it is first used, because
together they take seconds to load.
"""

from importlib import import_module
from typing import Any

_MODULE_OF = {
    "CatsieveError": "errors",
    "InputError": "errors",
    "Store": "store",
    "analyse_md": "flow.md",
    "audit": "flow.audit",
    "demo": "flow.demo",
    "doctor": "flow.doctor",
    "explain": "flow.equation",
    "export": "report.export",
    "find_equation": "flow.equation",
    "import_paths": "flow.importing",
    "init": "campaign.folder",
    "mixing": "flow.mixing",
    "paper_protocol": "flow.protocols.paper",
    "parse_run": "parse",
    "paths": "flow.reactions",
    "predict": "flow.train",
    "propose": "flow.proposal",
    "rejections": "flow.listing",
    "release": "flow.returned",
    "replay": "flow.replay",
    "results": "flow.listing",
    "run": "flow.loop",
    "run_job": "flow.by_hand",
    "space": "flow.space",
    "states": "flow.states",
    "status": "flow.status",
    "list_templates": "campaign.folder",
    "to_frame": "flow.listing",
    "validate": "flow.train",
    "why": "flow.story",
    "write_jobs": "flow.by_hand",
    "write_report": "report.campaign",
    "write_site_files": "flow.launchers.site",
}
__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'catsieve' has no attribute '{name}'")
    return getattr(import_module(f"catsieve.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
