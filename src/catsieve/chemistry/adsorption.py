"""Adsorption energies: a complex, less its own bare host and the gases that its adsorbate is made from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from catsieve.chemistry.corrections import Corrections
from catsieve.chemistry.energies import (
    MAX_SIGMA_EV,
    MOST_RIVALS,
    Energy,
    Forecast,
    add,
    calculated,
    exact,
    gas_energy,
    lowest,
    spread,
)
from catsieve.chemistry.known import Known, mismatch
from catsieve.chemistry.reactions import ReactionPath, species_of
from catsieve.chemistry.species import Catalysts
from catsieve.records import Findings


@dataclass(frozen=True)
class Adsorption:
    """Negative where the adsorbate binds."""

    energy_eV: float | None = None
    """None while a reference is missing."""
    sigma_eV: float | None = None
    """Set where the bare host is only predicted."""
    free_energy_eV: float | None = None
    """Only where every species has its whole correction."""
    reaction: str = ""
    references: Mapping[str, str] = field(default_factory=dict)
    """The id of each reference's result, by its key."""
    missing: Sequence[str] = ()
    quantity: str = "adsorption"
    """Or `formation`, as for a vacancy or a dopant."""


def _difference(amounts: Mapping[str, float]) -> str:
    """Such as E − E(bare) + 1/2 E(gas_O2)."""
    terms = ["E"]
    for name, amount in amounts.items():
        share = Fraction(abs(amount)).limit_denominator(10_000)
        terms += ["−" if amount > 0 else "+", *([] if share == 1 else [str(share)]), f"E({name})"]
    return " ".join(terms)


class Adsorptions:
    """The adsorption energies of a campaign's labels. The surrogate is fitted only if a bare host must be predicted."""

    def __init__(self, system: Catalysts, findings: Findings, forecast: Forecast) -> None:
        self._system, self._findings, self._forecast = system, findings, forecast
        self._gases: dict[tuple[str, bool], Energy] = {}

    def of(self, key: str, energy_eV: float | None = None) -> Adsorption | None:
        """Of a key's label, or of another `energy_eV` of that key; None if it has no label or no adsorbate."""
        if key not in self._findings.labels:
            return None
        energy_eV = self._findings.energy_eV(key) if energy_eV is None else energy_eV
        found = self._from_gases(key, energy_eV) if self._system.chemistry else self._from_references(key, energy_eV)
        if found and key in self._findings.unconfirmed:
            found = Adsorption(missing=[f"the confirmation of {key} ({self._findings.unconfirmed[key]})"])
        return found and replace(found, quantity=self._system.quantity(key))

    def columns(self, key: str | None, energy_eV: float | None) -> dict[str, float | str | None]:
        """The cells of an export, in which a prediction never stands in a column of calculated numbers."""
        found = (self.of(key, energy_eV) if key else None) or Adsorption()
        predicted = found.sigma_eV is not None
        references = ", ".join(f"{key} = {result}" for key, result in found.references.items())
        return {
            "adsorption_eV": None if predicted else found.energy_eV,
            "adsorption_free_eV": None if predicted else found.free_energy_eV,
            "predicted_adsorption_eV": found.energy_eV if predicted else None,
            "predicted_adsorption_sigma_eV": found.sigma_eV,
            "adsorption_references": None if found.energy_eV is None else f"{found.reaction}; {references}".strip("; "),
        }

    def search_sigma_eV(self, key: str) -> float | None:
        """How far the adsorption energy of the group's true minimum may lie from that of `key`, its best so far."""
        known, forecast = self._known, self._forecast
        makeup = known.makeups[key]
        (rivals,) = forecast.most_promising([forecast.rivals(makeup.composition, makeup.adsorbate)], MOST_RIVALS)
        hosts = {one: other.host for one in (key, *rivals) if (other := self._system.makeup(one))}
        unknown = sorted({host for host in hosts.values() if self._predictable(host)})
        draws = forecast.sample([*rivals, *unknown])
        hosts_eV = draws | {host: known.results[host].energy_eV for host in hosts.values() if host in known.results}
        if makeup.host not in hosts_eV:
            return None
        draws_eV, winners = lowest(calculated(known, key), {one: draws[one] for one in rivals}, forecast.tolerance_eV)
        for winner in set(winners):
            host_eV = hosts_eV.get(hosts[winner or key], hosts_eV[makeup.host])
            draws_eV = draws_eV - np.where(winners == winner, host_eV, 0.0)
        return spread(draws_eV, known.results[key].energy_eV - float(np.mean(hosts_eV[makeup.host])))

    def _from_references(self, key: str, energy_eV: float) -> Adsorption | None:
        findings = self._findings
        if not (amounts := self._system.adsorption_references(key, findings)):
            return None
        if isinstance(amounts, str):
            return Adsorption(missing=[amounts])
        missing = [name for name in amounts if name not in findings.references]
        missing += [
            f"{name} (not yet confirmed: {why})" for name, why in findings.unconfirmed.items() if name in amounts
        ]
        if missing:
            return Adsorption(missing=missing)
        references, host = {name: findings.references[name] for name in amounts}, next(iter(amounts))
        if differences := mismatch(findings.labels[key], references[host]):
            return Adsorption(missing=[f"{host} with the settings of {key} ({differences})"])
        energy_eV -= sum(amounts[name] * seen.energy_eV for name, seen in references.items())
        ids = {name: seen.result.id for name, seen in references.items()}
        return Adsorption(energy_eV, reaction=_difference(amounts), references=ids)

    def _from_gases(self, key: str, energy_eV: float) -> Adsorption | None:
        known, makeup = self._known, self._system.makeup(key)
        if not (makeup and makeup.adsorbate):
            return None
        if (reaction := known.chemistry.adsorption(makeup.adsorbate)) is None:
            return Adsorption(missing=[f"gases that add up to {makeup.adsorbate}, under gases and reference_gases"])
        gases = self._gases_of(reaction, self._electronic)
        host = self._host(key, makeup.host, predict=gases.value_eV is not None)
        binding = add((1, exact(energy_eV)), (-1, host))
        electronic, free = add((1, binding), (1, gases)), Energy()
        name, corrections = reaction.name, self._corrections
        whole = corrections.applied and not corrections.incomplete(species_of([reaction]))
        if whole and (correction_eV := corrections.of(name, key)) is not None:
            free = add((1, binding), (1, exact(correction_eV)), (1, self._gases_of(reaction, corrections)))
        text = reaction.steps[0].text
        return Adsorption(
            electronic.value_eV, electronic.sigma_eV, free.value_eV, text, electronic.results, electronic.missing
        )

    def _gases_of(self, reaction: ReactionPath, corrections: Corrections) -> Energy:
        """The gases' share of a reaction's energy."""
        if (which := (reaction.name, corrections.applied)) not in self._gases:
            amounts = {name: amount for name, amount in reaction.change.items() if not name.endswith("*")}
            self._gases[which] = add(*((n, gas_energy(self._known, corrections, name)) for name, n in amounts.items()))
        return self._gases[which]

    def _host(self, key: str, host: str, predict: bool) -> Energy:
        known = self._known
        if not host:
            return Energy(missing=(f"a bare host of {key}",))
        if host in known.results and key in known.results and (differences := known.mismatch(key, host)):
            return Energy(missing=(f"bare {host} with the settings of {key} ({differences})",))
        if predict and host in self._predicted_hosts:
            return self._predicted_hosts[host]
        return calculated(known, host, f"bare {host}")

    def _predictable(self, host: str) -> bool:
        known = self._known
        untried = host not in known.results and host not in known.findings.unconfirmed
        return bool(host and untried and self._bare_seen and known.group(host) and not known.fate(known.job(host)))

    @cached_property
    def _predicted_hosts(self) -> dict[str, Energy]:
        hosts = sorted(filter(self._predictable, {makeup.host for makeup in self._known.makeups.values()}))
        means_eV, sigmas_eV = self._forecast.predict(hosts)
        # Two draws, one standard deviation to each side, give a sum of otherwise exact terms that error bar.
        return {
            host: replace(exact(mean_eV), draws_eV=mean_eV + np.array([-sigma_eV, sigma_eV]), predicted=True)
            for host, mean_eV, sigma_eV in zip(hosts, means_eV.tolist(), sigmas_eV.tolist(), strict=True)
            if sigma_eV < MAX_SIGMA_EV
        }

    @cached_property
    def _bare_seen(self) -> bool:
        return any(not adsorbate for _, adsorbate in self._known.of_composition)

    @cached_property
    def _known(self) -> Known:
        return Known(self._system, self._findings)

    @cached_property
    def _corrections(self) -> Corrections:
        return Corrections(self._known)

    @cached_property
    def _electronic(self) -> Corrections:
        return Corrections(self._known, electronic=True)
