"""Single metal atoms on ceria: what the preset adds to polarons in any oxide."""

from collections.abc import Iterator, Sequence

from catsieve.display import listed
from catsieve.method import Method, method_of
from catsieve.records import Findings, Job, Pick
from catsieve.systems.polarons.ceria.lattice_constant import (
    BULK_PICK,
    bulk_ceria,
    needs_own_lattice,
    relaxed_lattice_A,
    unconfirmed_lattice,
)
from catsieve.systems.polarons.ceria.space import CeriaSpace
from catsieve.systems.polarons.config import CeriaConfig
from catsieve.systems.polarons.references import ReferenceStates
from catsieve.systems.polarons.state import PolaronState
from catsieve.systems.polarons.system import Polarons
from catsieve.systems.polarons.words import protocol_in_words, state_in_words


class Ceria(Polarons):
    """Its slabs are built, so it also answers for their lattice constant and their reconstructions."""

    config: CeriaConfig
    space: CeriaSpace
    preset = "ceria"

    def __init__(self, config: CeriaConfig) -> None:
        self.config, self.space = config, CeriaSpace(config)
        self.references = ReferenceStates(self.space, bulk_ceria(config.lattice_A))

    def precondition(self, findings: Findings, method: Method) -> Pick | str | None:
        if obstacle := super().precondition(findings, method):
            return obstacle
        if self.config.md and method.traits["engine"] != "vasp":
            return "MD needs VASP. Remove `md` from the system section, or set engine.kind to vasp."
        return unconfirmed_lattice(self.config, findings, method)

    def construction(self, findings: Findings) -> str:
        config, slab = self.config, self.space.slab
        layers, fixed = (len(set(levels.tolist())) for levels in (slab.levels, slab.levels[slab.crystal.fixed]))
        sites = listed([self.space.site_name(site) for site in self.space.sites])
        most = max(map(self.space.most_polarons, self.space.metals))
        return (
            f"The {slab.title} slab had a = {config.lattice_A:g} Å, {layers} atomic layers of which the lowest {fixed} "
            f"were fixed, and {config.vacuum_A:g} Å of vacuum. One metal atom was placed on {sites}. The starts had up "
            f"to {config.polarons} Ce³⁺ in the {'two upper layers' if config.subsurface else 'top layer'} of Ce, and "
            f"the search went on from the best to up to {most} in the two upper layers. {protocol_in_words(self.space)}"
        )

    def _reference_picks(self, best: Sequence[PolaronState], findings: Findings) -> Iterator[Pick]:
        label = next(iter(findings.labels.values()), None)
        if label and needs_own_lattice(method_of(label.result.settings)) and not relaxed_lattice_A(findings):
            yield BULK_PICK
        yield from super()._reference_picks(best, findings)
        for site in (state.site for state in best if self.config.reconstructions):
            if (key := site.bare_key()) not in (*findings.references, self.space.clean_key):
                yield Pick(Job(key, "reference"), f"the cost of the {self.space.site_name(site)} reconstruction")

    def _in_words(self, state: PolaronState) -> str:
        if not state.is_bare:
            return state_in_words(state, numbered=False)
        bare = f"bare {self.space.oxide.title}"
        is_clean = state.key == self.space.clean_key
        return bare if is_clean else f"{bare} with the oxygen pattern of {self.space.site_name(state.site)}"
