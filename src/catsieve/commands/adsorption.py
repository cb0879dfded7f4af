"""A campaign's adsorption energies, and the forecast that gives every derived number its error bar."""

from catsieve.campaign.ledger import Ledger
from catsieve.campaign.objections import Ground
from catsieve.chemistry.adsorption import Adsorptions
from catsieve.search.answers import answers
from catsieve.search.forecast import SurrogateForecast
from catsieve.search.prior import load_prior


def adsorptions(ledger: Ledger, method: str | None = None) -> Adsorptions:
    """The adsorption energies under one Method, by default the campaign's own."""
    return Adsorptions(ledger.campaign.system, ledger.findings(method), forecast_of(ledger, method))


def forecast_of(ledger: Ledger, method: str | None = None) -> SurrogateForecast:
    """The surrogate is fitted once for all parts of a report."""
    name = ledger.method_name(method)
    if name not in ledger.forecasts:
        ledger.forecasts[name] = _new_forecast(ledger, name)
    return ledger.forecasts[name].afresh()


def _new_forecast(ledger: Ledger, name: str) -> SurrogateForecast:
    """No group of another Method than the campaign's own counts as settled."""
    system, search, findings = ledger.campaign.system, ledger.campaign.config.search, ledger.findings(name)
    if name != ledger.own:
        return SurrogateForecast(system, findings, search)

    def settled() -> set[str]:
        return {group for group, answer in answers(ledger).items() if answer.settled}

    return SurrogateForecast(system, findings, search, settled, lambda: load_prior(ledger, calculate=False))


def objections(ledger: Ledger, method: str | None = None) -> list[str]:
    """A sentence for each result that a derived number leaves out, or that keeps it from being final."""
    return [
        f"{'Left out until it is confirmed' if one.ground is Ground.CONTRADICTS else 'Not final'}: {one.reason}"
        for one in ledger.objections(method)
    ]
