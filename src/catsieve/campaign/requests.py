"""The jobs that the user asks for beside the search: chosen keys, and follow-ups on results."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from zlib import crc32

from catsieve.campaign.entries import Entry
from catsieve.campaign.ledger import Ledger
from catsieve.engines.base import KEPT
from catsieve.records import Job, Recipe, Seen


@dataclass(frozen=True)
class JobRequest:
    """It stands until it is undone, so its job is run again after an edit of the Method or of the follow-up."""

    key: str
    follow_up: str = ""

    def __str__(self) -> str:
        return f"{self.key}/{self.follow_up}".rstrip("/")

    @classmethod
    def named(cls, text: str) -> "JobRequest":
        """A key is a folder's name, and so holds no slash."""
        key, _, follow_up = text.partition("/")
        return cls(key, follow_up)


class Requests:
    """As of the ledger's last refresh."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._findings = ledger, ledger.findings()
        self._follow_ups = ledger.campaign.config.engine.named_follow_ups
        self.made_at_s = {
            JobRequest.named(one.result): one.made_at_s for one in ledger.decisions.values() if one.kind == "request"
        }

    @cached_property
    def tries(self) -> dict[Job, list[Entry]]:
        """The attempts at each job, follow-ups included, oldest first."""
        follow_ups = defaultdict(list)
        for entry in self._ledger.entries:
            if entry.result.role == "follow-up" and entry.asked_under and entry.result.status != "released":
                follow_ups[entry.result.job].append(entry)
        return self._ledger.tries() | follow_ups

    def basis(self, key: str) -> Seen | None:
        """The label or reference that a follow-up on this key starts from, if there is one with a geometry."""
        seen = self._findings.references.get(key)
        return seen if seen and seen.result.structure else None

    def job(self, request: JobRequest) -> Job | None:
        """None while the key is not the System's, the follow-up is not defined, or it has nothing to start from."""
        if not request.follow_up:
            candidate = self._ledger.campaign.system.candidate(request.key)
            return Job(request.key, "search" if candidate.group else "reference") if candidate else None
        follow_up, basis = self._follow_ups.get(request.follow_up), self.basis(request.key)
        if not (follow_up and basis):
            return None
        asked = follow_up.model_dump_json(exclude={"when"}, exclude_defaults=True)
        return Job(request.key, "follow-up", f"{request.follow_up}@{crc32(f'{basis.result.id} {asked}'.encode()):08x}")

    def end(self, job: Job) -> Entry | None:
        """The attempt that ended the job; None if it is yet to run or to go on."""
        return self._ledger.end_of(self.tries[job]) if job in self.tries else None

    def is_due(self, request: JobRequest) -> bool:
        """A job that has failed is due only if it was asked for since."""
        if (job := self.job(request)) is None:
            return False
        if (end := self.end(job)) is None:
            return True
        return end.result.status != "done" and end.result.finished_at_s < self.made_at_s.get(request, 0.0)

    def recipe(self, job: Job) -> Recipe:
        """Of a follow-up. It has the preset, k-points and spin of the last stage that gave the result."""
        campaign, basis, usual = self._ledger.campaign, self.basis(job.key), self.job(JobRequest(job.key))
        assert basis and basis.result.structure and usual
        result, recipe = basis.result, self._ledger.planned.recipe(usual)
        stage = replace(
            recipe.stages[-1],
            task="static",
            displacement_A=None,
            moments_muB=result.moments_muB,
            carry=(),
            reuse_wavefunction=False,
            max_steps=None,
            fmax_eV_per_A=None,
        )
        single_point = Recipe(recipe.preset, basis.result.structure, (stage,))
        return campaign.config.engine.follow_up_recipe(
            job.follow_up, single_point, result, campaign.folder / result.source
        )


def drop_losers_files(ledger: Ledger) -> None:
    """Delete what `engine.keep` left of the search's results that are beaten, unless their key was asked for."""
    keeping = [entry for entry in ledger.entries if entry.result.extras.get(KEPT) and entry.result.role == "search"]
    if not keeping:
        return
    findings = ledger.findings()
    keys = {request.key for request in Requests(ledger).made_at_s} | (findings.references.keys() - findings.labels)
    for ranked in findings.ranked().values():
        # A best that contradicts the other results may yet give way.
        keys |= {*ranked[:1], *[key for key in ranked if key not in findings.unconfirmed][:1]}
    needed = {findings.references[key].result.id for key in keys if key in findings.references}
    for entry in keeping:
        result = entry.result
        if entry.asked_under == ledger.own and result.id not in needed:
            for name in {"WAVECAR", "CHGCAR"}.intersection(result.extras[KEPT]):
                with suppress(OSError):  # gone already, or archived
                    (ledger.campaign.folder / result.source / name).unlink()
