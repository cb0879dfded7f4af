"""Find the most stable catalyst structures with as few DFT calculations as possible.

The names below are the Python interface. Each is imported when it is first used, because
together they take seconds to load.
"""

from importlib import import_module
from typing import Any

_MODULE_OF = {
    "CatsieveError": "errors",
    "InputError": "errors",
    "MachineScientist": "learn.symbolic.regressor",
    "SearchConfig": "campaign.search",
    "Store": "store",
    "TermRegressor": "learn.regressor",
    "analyse_md": "flow.analysis.md",
    "audit": "flow.audit",
    "demo": "flow.demo",
    "doctor": "flow.doctor",
    "explain": "flow.analysis.equation",
    "export": "report.export",
    "find_equation": "flow.analysis.equation",
    "import_paths": "flow.importing",
    "init": "campaign.folder",
    "mixing": "flow.analysis.mixing",
    "paper_protocol": "flow.analysis.protocols.paper",
    "parse_run": "parse",
    "paths": "flow.analysis.reactions",
    "predict": "flow.planning.train",
    "propose": "flow.planning.proposal",
    "rejections": "flow.results.listing",
    "release": "flow.jobs.returned",
    "replay": "flow.planning.replay",
    "results": "flow.results.listing",
    "run": "flow.loop",
    "run_job": "flow.jobs.by_hand",
    "space": "flow.planning.space",
    "states": "flow.analysis.states",
    "status": "flow.results.status",
    "list_templates": "campaign.folder",
    "to_frame": "flow.results.listing",
    "validate": "flow.planning.train",
    "why": "flow.results.story",
    "write_jobs": "flow.jobs.by_hand",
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
