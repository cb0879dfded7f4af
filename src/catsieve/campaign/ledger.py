"""The store as a campaign reads it: each result's Method and outcome, and what counts as a label."""

import json
import re
from collections.abc import Sequence, Set
from dataclasses import replace
from pathlib import Path
from typing import Any

from catsieve.campaign.decisions import Decision, is_decision, latest_decisions
from catsieve.campaign.entries import Aside, Entry, first_of_each, recalculates
from catsieve.campaign.folder import Campaign, open_campaign
from catsieve.campaign.geometries import Geometries
from catsieve.campaign.methods import MethodNames, PlannedJobs
from catsieve.campaign.objections import Objection, Review
from catsieve.campaign.outcomes import Outcomes, named_files
from catsieve.campaign.references import References
from catsieve.engines.secrets import hide
from catsieve.errors import InputError, nearest
from catsieve.progress import Progress, silent
from catsieve.records import Findings, Job, Result
from catsieve.systems.verdicts import Verdict

__all__ = ["FAILURES", "OWN_METHOD", "REFERENCE", "Entry", "Ledger", "open_ledger"]

OWN_METHOD = "campaign"
"""Stands for the campaign's own Method wherever one is named."""
REFERENCE = "a reference"
RETRIES_OF_LOST = 2
_PROGRESS_EVERY = 1000
FAILURES = ("failed", "unconverged")


class Ledger:
    """`entries` is in the order of finishing; `methods` starts with the campaign's own, named `own`.

    Results in `preview` are read as though they were stored, and then nothing is written.
    """

    def __init__(self, campaign: Campaign, preview: Sequence[Result] = (), progress: Progress = silent) -> None:
        self.campaign = campaign
        self._preview = preview
        self._outcomes = Outcomes(campaign)
        self._names = MethodNames(campaign.method)
        self._rows: dict[str, Result] | None = None
        self.planned = PlannedJobs(campaign, Findings())
        self.refresh(progress)

    def refresh(self, progress: Progress = silent) -> bool:
        """Take in new results, and say whether there were any."""
        rows = [*self.campaign.store.load().values(), *self._preview]
        if self._rows is not None and all(self._rows.get(row.id) is row for row in rows):
            return False
        self._rows = {row.id: row for row in rows}
        rows.sort(key=lambda row: (row.finished_at_s, row.id))
        self.decisions: dict[str, Decision] = latest_decisions(rows)
        self._vouched_for = {one.result for one in self.decisions.values() if one.kind == "confirm"}
        superseded = {row.supersedes for row in rows}
        # A row that only withdraws another, or decides on it, is no result of its own.
        results = [row for row in rows if not (is_decision(row) or (row.status == "released" and row.supersedes))]
        self._name_methods(results)
        self.entries: list[Entry] = []
        for count, result in enumerate(results, 1):
            if count % _PROGRESS_EVERY == 0:
                progress("Identifying the structures", count, len(results))
            self.entries.append(self._entry(result, result.id in superseded))
        self._set_aside_recalculated()
        # A System may build its cells on references, such as a slab on the lattice constant of its bulk.
        self.planned = References(self.campaign, self._names, self.entries, self.planned).planned
        self.geometries = Geometries(self._names, self.planned)
        self.entries = [self.geometries.placed(entry) for entry in self.entries]
        self.references = References(self.campaign, self._names, self.entries, self.planned)
        self._reviews: dict[str, tuple[Findings, Review]] = {}
        self.forecasts: dict[str, Any] = {}
        """By Method, what the layers above have fitted to the present results."""
        if not self._preview:
            self._outcomes.save()
        return True

    @property
    def fingerprint(self) -> str:
        """Changes with the code, campaign.yaml, the files that it names, the results and the decisions on them."""
        states = [(entry.result.id, entry.result.status, entry.superseded) for entry in self.entries]
        decisions = [(one.result, one.kind, one.made_at_s) for one in self.decisions.values()]
        edits = [path.stat().st_mtime_ns for path in named_files(self.campaign)]
        return json.dumps([self._outcomes.rules, self.campaign.config.model_dump_json(), edits, states, decisions])

    def method_name(self, name: str | None) -> str:
        """The name under which `methods` has what a user typed."""
        if name is None or name.casefold() == OWN_METHOD:
            return self.own
        if not (present := name if name in self.methods else self._names.renamed(name)):
            raise InputError(f"{self.campaign.folder} has no Method '{name}'. {nearest(name, self.methods)}")
        return present

    def findings(self, method_name: str | None = None) -> Findings:
        """The labels, references and finished jobs of one Method, by default the campaign's own."""
        return self._reviewed(self.method_name(method_name))[0]

    def objections(self, method_name: str | None = None) -> Sequence[Objection]:
        """What keeps a Method's labels and references from being an answer, however sure the search is."""
        return self._reviewed(self.method_name(method_name))[1].objections

    def remark(self, entry: Entry) -> str:
        """Why this result, though it counts, is not yet an answer or a reference; empty if it is."""
        return self._reviewed(self.own)[1].remarks.get(entry.result.id, "")

    def unchecked(self, method_name: str | None = None) -> Set[str]:
        """The groups whose best rests on one calculation, and could be wrong without contradicting any other."""
        return self._reviewed(self.method_name(method_name))[1].unchecked

    def tries(self, method_name: str | None = None) -> dict[Job, list[Entry]]:
        """The attempts at each job that the campaign paid for under one Method, oldest first; not follow-ups."""
        name, tries = self.method_name(method_name), dict[Job, list[Entry]]()
        for entry in self.entries:
            if entry.asked_under == name and entry.result.status != "released" and entry.result.role != "follow-up":
                tries.setdefault(entry.result.job, []).append(entry)
        return tries

    def owed(self) -> list[Result]:
        """The last attempt of each job that must go on: it met its wall time, or was lost or interrupted."""
        return [tries[-1].result for tries in self.tries().values() if not self.end_of(tries)]

    def unresolved(self, findings: Findings) -> list[Result]:
        """Jobs that ended without an energy, or whose energy is excluded, and that no other result makes up for."""
        ends = [seen.result for seen in findings.tried.values() if seen.result.status != "done"]
        needed = {one.job for one in self.objections()} if any(recalculates(end.job) for end in ends) else set()
        return [
            end
            for end in ends
            if (end.job in needed if recalculates(end.job) else end.role != "search" or end.key not in findings.labels)
        ]

    def why_no_label(self, entry: Entry) -> str:
        """Why the campaign neither ranks nor trains on a result; empty if it does."""
        result, outcome = entry.result, entry.outcome
        if entry.superseded:
            later = "version of its table" if "table" in result.extras else "result of the same run"
            return f"superseded by a later {later}"
        if entry.set_aside:
            return entry.set_aside
        if result.status != "done":
            return f"{result.status}: {result.reason}" if result.reason else result.status
        if result.role == "follow-up":
            return f"a follow-up, {result.job.follow_up}"
        if outcome is None:
            return "not a structure of this campaign's System"
        if outcome.key is None:
            return f"{outcome.verdict}: {outcome.detail}" if outcome.detail else outcome.verdict
        if outcome.group is None:
            return self.references.why_not(entry, self.own) or REFERENCE
        if entry.method != self.own:
            planned = self.planned.of_group(outcome.group, outcome.key)
            own = planned.within(self.methods[self.own]) if planned else self.methods[self.own]
            return f"another Method, {entry.method}: {own.describe(self.methods[entry.method])}"
        return ""

    def cause(self, entry: Entry) -> str:
        """`why_no_label` without what differs from case to case, so that results can be counted by it."""
        why = self.why_no_label(entry)
        if entry.result.status != "done":
            return re.sub(r"(?<![\w.-])-?\d[\d.]*(e-?\d+)?", "N", why)
        if entry.aside in (Aside.OVERRULED, Aside.REFINED):
            return f"{entry.aside} by its recalculation"
        outcome = entry.outcome
        unlabelled = outcome and outcome.key is None and not (entry.superseded or entry.aside)
        # An unknown outcome keeps its detail, which says what the run lacks.
        return outcome.verdict if outcome and unlabelled and outcome.verdict != Verdict.UNKNOWN else why

    def differences(self, name: str) -> str:
        """How a Method differs from the campaign's own, in words."""
        if differences := self.methods[self.own].describe(self.methods[name]):
            return differences
        return "" if name == self.own else "the cell, k-points or fixed atoms of another group"

    def _name_methods(self, results: Sequence[Result]) -> None:
        """The campaign's own results go first, and so decide a potential's date."""
        ordered = sorted(results, key=lambda result: (not result.campaign_settings, result.status != "done"))
        every = [result.settings for result in ordered] + [result.campaign_settings for result in ordered]
        self._names.include(filter(None, every))
        self.own, self.methods = self._names.own, self._names.methods

    def _entry(self, result: Result, superseded: bool) -> Entry:
        if result.reason and (reason := hide(result.reason, result.settings)) != result.reason:
            result = replace(result, reason=reason)  # version 0.1 stored a calculator's error as it came
        asked_under = self._names.name_of(result.campaign_settings) if result.campaign_settings else ""
        entry = Entry(result, self._outcomes.of(result), self._names.name_of(result.settings), asked_under, superseded)
        if (decision := self.decisions.get(result.id)) and decision.kind == "exclude":
            return replace(entry, aside=Aside.EXCLUDED, aside_because=decision.because)
        return entry

    def _set_aside_recalculated(self) -> None:
        """The latest first, so that a recalculation which is overruled in turn overrules nothing."""
        places = {entry.result.id: place for place, entry in enumerate(self.entries)}
        for place in reversed(range(len(self.entries))):
            entry = self.entries[place]
            link = recalculates(entry.result.job)
            if link and link[1] in places and link[1] not in self._vouched_for:
                self.entries[places[link[1]]] = entry.judge(self.entries[places[link[1]]])

    def _reviewed(self, name: str) -> tuple[Findings, Review]:
        if name not in self._reviews:
            ranked = (entry for entry in self.entries if entry.counts and entry.found and entry.group)
            ours = (entry for entry in ranked if entry.method == name)
            labels = first_of_each(sorted(ours, key=lambda entry: entry.energy_eV))
            references = self.references.chosen(name)
            tried = {job: end for job, tries in self.tries(name).items() if (end := self.end_of(tries))}
            review = Review(
                self.campaign,
                [entry for entry in self.entries if entry.counts],
                name,
                labels,
                references,
                tried,
                self._vouched_for,
                self.planned if name == self.own else None,
                self._outcomes.rules if name == self.own and not self._preview else "",
            )
            self._reviews[name] = Findings(labels, labels | references, tried, review.unconfirmed), review
        return self._reviews[name]

    def end_of(self, tries: Sequence[Entry]) -> Entry | None:
        """The attempt that ended a job, or None while another is owed."""
        # An excluded energy leaves its structure unknown, as a failure does. One without a label never gave it any.
        void = [entry for entry in tries if entry.aside is Aside.EXCLUDED and entry.outcome and entry.outcome.key]
        if done := [entry for entry in tries if entry.result.status == "done" and entry not in void]:
            return done[-1]
        last = tries[-1]
        if last in void:
            failure = replace(last.result, status="failed", reason=last.set_aside, energy_eV=None)
            return replace(last, result=failure, outcome=None)
        lost = sum(entry.result.status in ("lost", "unfinished") for entry in tries)
        given_up = lost > RETRIES_OF_LOST and last.result.status in ("lost", "unfinished")
        return last if last.result.status in FAILURES or given_up else None


def open_ledger(folder: Path | str, progress: Progress = silent) -> Ledger:
    """Read a campaign and its results."""
    return Ledger(open_campaign(folder), progress=progress)
