"""Defects in the oxide of a file: what they add to polarons in any oxide."""

from collections.abc import Iterator, Mapping, Sequence

from ase.data import chemical_symbols

from catsieve.display import listed
from catsieve.errors import InputError
from catsieve.geometry.atoms import across_the_vacuum, digest
from catsieve.method import Method
from catsieve.records import Findings, Pick
from catsieve.systems.polarons.bulks import BulkOxide, bulk_key
from catsieve.systems.polarons.config import PolaronsConfig
from catsieve.systems.polarons.defects.host import VACUUM_A, formula_of, magnetic_order, read_oxide
from catsieve.systems.polarons.defects.space import DefectSpace
from catsieve.systems.polarons.references import ReferenceStates
from catsieve.systems.polarons.state import PolaronState
from catsieve.systems.polarons.system import Polarons
from catsieve.systems.polarons.words import protocol_in_words, state_in_words

# LDA and the common GGAs, as VASP, GPAW and Quantum ESPRESSO name them.
_LOCAL = ("CA", "PZ", "LDA", "91", "PW91", "PE", "PBE", "PS", "PBESOL", "RP", "RPBE", "RE", "REVPBE", "BF", "BEEF-VDW")
_OPEN_F = chemical_symbols[59:71]


class Defects(Polarons):
    """The user chose the cell and the charges, so it checks that they and the Method can give polarons."""

    config: PolaronsConfig
    space: DefectSpace

    def __init__(self, config: PolaronsConfig) -> None:
        self.config, self.space = config, DefectSpace(config)
        self.preset = "oxide" if self.space.oxide.crystal.is_slab else "oxide-cell"
        self.references = ReferenceStates(self.space, self._bulk_oxide(), config.gases)

    def adsorption_references(self, key: str, findings: Findings) -> Mapping[str, float] | str:
        return super().adsorption_references(key, findings) if self.space.is_perfect else {}

    def precondition(self, findings: Findings, method: Method) -> Pick | str | None:
        return (
            super().precondition(findings, method)
            or self._unbalanced()
            or self._without_u(method)
            or self._open_f_shell(method)
        )

    def construction(self, findings: Findings) -> str:
        space, oxide = self.space, self.space.oxide
        defects = []
        for group in space.groups:
            sites = [site for metal, site in space.scopes if space.group(metal, site) == group]
            counts = " or ".join(map(str, sites[0].electrons))
            places = f"{len(sites)} distinct sites" if len(sites) > 1 else "one site"
            defects.append(f"{group} ({places}, with {counts} {oxide.cation.reduced_ion})")
        deepest_A = max(oxide.depths_A[scope.start_points].max(initial=0) for scope in space.scopes.values())
        reach = f" down to {deepest_A:.1f} Å below the highest atom" if oxide.crystal.is_slab else ""
        return (
            f"The {oxide.title} was that of {oxide.path.name}, with {len(oxide.crystal.numbers)} atoms of which "
            f"{oxide.crystal.fixed.sum() or 'none'} were fixed. The cells were neutral, and the defects were "
            f"{listed(defects)}. Any free {oxide.cation.symbol}{reach} could be reduced, and placements were told "
            f"apart by spglib at {self.config.symmetry_A:g} Å. {protocol_in_words(space)}"
        )

    def _reference_picks(self, best: Sequence[PolaronState], findings: Findings) -> Iterator[Pick]:
        return super()._reference_picks(best if self.space.is_perfect else (), findings)

    def _in_words(self, state: PolaronState) -> str:
        return f"the perfect {self.space.oxide.title}" if state.is_bare else state_in_words(state, numbered=True)

    def _unbalanced(self) -> str | None:
        """Two electrons may stay in a vacancy, but none comes from nowhere, and an odd one must be somewhere."""
        for metal, site in self.space.scopes if self.space.oxide.excess_electrons is not None else ():
            spare = site.spare_electrons
            if not metal and (wrong := [n for n in site.electrons if n > spare or (spare - n) % 2]):
                return (
                    f"defects.{self.space.group(metal, site)}: the cell is neutral, so by formal charges it has "
                    f"{spare} electrons to place, not {wrong[0]}. Correct `electrons`, or remove the key."
                )
        return None

    def _without_u(self, method: Method) -> str | None:
        cation = self.space.oxide.cation
        beyond_gga = method.traits.get("hybrid") or method.traits.get("meta-GGA")
        if cation.symbol in method.hubbard or beyond_gga or method.traits.get("functional") not in _LOCAL:
            return None
        return (
            f"Without a U or a hybrid functional, an electron does not stay on one {cation.symbol}. Set "
            f"`hubbard_eV: {{{cation.symbol}: {cation.hubbard_eV:g}}}` under engine, or the U of your own work."
        )

    def _open_f_shell(self, method: Method) -> str | None:
        """The total moment that a job fixes holds no f electron of a dopant."""
        new = {symbol for site in self.space.sites for symbol in (site.added, *site.replaced.values())}
        for symbol in sorted(new.intersection(_OPEN_F, method.potentials) - {self.space.oxide.cation.symbol}):
            if f"{symbol}_3" not in method.potentials[symbol]:
                return (
                    f"The f electrons of {symbol} are not searched, so they must lie in its potential's core. With "
                    f"VASP, set `potentials: {{{symbol}: {symbol}_3}}` under engine."
                )
        return None

    def _bulk_oxide(self) -> BulkOxide | None:
        """The user's, or else a cell that is itself the perfect binary oxide."""
        oxide, path = self.space.oxide, self.config.bulk
        if path is None:
            is_bulk = not oxide.crystal.is_slab and len(set(oxide.crystal.numbers.tolist())) == 2
            clean = self.space.clean
            return BulkOxide(clean.key, clean.structure(), clean.moments_muB) if is_bulk else None
        atoms, structure = read_oxide(path, oxide.cation.symbol)
        if len(set(atoms.symbols)) > 2 or across_the_vacuum(structure)[2] >= VACUUM_A:
            raise InputError(f"bulk: {path} is not a bulk oxide of {oxide.cation.symbol} alone. Give such a cell.")
        if oxide.cation.unpaired and not atoms.get_initial_magnetic_moments().any():
            raise InputError(f"bulk: {path} has no starting moments. Save it with them, as extended XYZ.")
        moments_muB = magnetic_order(atoms, path, oxide.cation)
        mark = digest(structure.numbers, structure.positions_A, structure.cell_A, moments_muB)
        structure.fixed[:] = False
        return BulkOxide(bulk_key(f"{formula_of(structure.numbers)}-{mark}"), structure, moments_muB)
