"""The mock's OUTCAR, vasprun.xml, OSZICAR and CONTCAR, laid out like those of VASP 6."""

import math
import time
from pathlib import Path

from mock_vasp.inputs import inverse, reciprocal, times, volume

RULE = " " + "-" * 83
ENDINGS = {
    "EDIFF": "aborting loop because EDIFF is reached",
    "NELM": "aborting loop EDIFF was not reached (unconverged) ",
    "hard stop": "aborting loop because hard stop was set",
}
ENTROPY_EV = 0.002  # keeps F, E and E(σ→0) apart, so that reading the wrong one shows


def _flag(value):
    return "T" if value else "F"


def _row(numbers, form="16.8f"):
    return "".join(f" {number:{form}}" for number in numbers)


def _varray(name, rows):
    return f'  <varray name="{name}" >\n' + "".join(f"   <v>{_row(row)} </v>\n" for row in rows) + "  </varray>\n"


def _xml_tags(tags):
    lines = []
    for name, value in tags.items():
        values = value if isinstance(value, list) else [value]
        kind = {bool: "logical", int: "int", str: "string"}.get(type(values[0]))
        if name in ("ENCUT", "ENMAX", "LDAUU", "LDAUJ", "MAGMOM", "NUPDOWN", "POTIM", "TEBEG", "TEEND", "DIPOL"):
            kind = None
        text = " ".join(_flag(v) if kind == "logical" else str(v) if kind else f"{v:16.8f}" for v in values)
        element, typed = "v" if isinstance(value, list) else "i", f'type="{kind}" ' if kind else ""
        lines.append(f'  <{element} {typed}name="{name}"> {text}</{element}>\n')
    return "".join(lines)


def _xml_energy(energy_eV):
    energies = {"e_fr_energy": energy_eV - ENTROPY_EV, "e_wo_entrp": energy_eV + ENTROPY_EV, "e_0_energy": energy_eV}
    return "  <energy>\n" + "".join(f'   <i name="{k}">{v:18.8f} </i>\n' for k, v in energies.items()) + "  </energy>\n"


class Outputs:
    def __init__(self, job):
        self.job = job
        self.began = self.step_began = time.monotonic()
        self.temperature_K = None
        self.before_eV = 0.0
        Path("CONTCAR").write_text("")
        self.outcar, self.xml, self.oszicar = (
            Path(name).open("w", buffering=1)  # noqa: SIM115 (open for the whole run)
            for name in ("OUTCAR", "vasprun.xml", "OSZICAR")
        )
        self._outcar_header()
        self._xml_header()

    def say(self, text):
        print(text)
        self.outcar.write(f"\n{text}\n")

    def _lattice(self):
        cell = self.job.cell
        rows = "".join(
            f"  {_row(a, '12.9f')} {_row(b, '12.9f')}\n" for a, b in zip(cell, reciprocal(cell), strict=True)
        )
        return f"""  energy-cutoff  : {self.job.tags["ENCUT"]:11.2f}
  volume of cell : {volume(cell):11.2f}
      direct lattice vectors                 reciprocal lattice vectors
{rows}
"""

    def _fractions(self):
        to_fractions = inverse(self.job.cell)
        return [[x % 1 for x in times(row, to_fractions)] for row in self.job.positions]

    def _outcar_header(self):
        job, t = self.job, self.job.tags
        incar = "".join(f"   {line}\n" for line in Path("INCAR").read_text().splitlines())
        listed = "".join(f" POTCAR:    {title}\n" for title in job.titles)
        described = "".join(
            f" POTCAR:    {title}\n   VRHFIN ={element}: made up\n   LEXCH  = PE\n   TITEL  = {title}\n"
            f"   POMASS = {mass:8.3f}; ZVAL   = {valence:8.3f}    mass and valenz\n"
            for title, element, mass, valence in zip(job.titles, job.elements, job.masses, job.valences, strict=True)
        )
        hubbard = t["LDAU"] and (
            f" LDA+U is selected, type is set to LDAUTYPE = {t['LDAUTYPE']:2d}\n"
            f"   angular momentum for each species LDAUL = {_row(t['LDAUL'], '4d')}\n"
            f"   U (eV)           for each species LDAUU = {_row(t['LDAUU'], '4.1f')}\n"
            f"   J (eV)           for each species LDAUJ = {_row(t['LDAUJ'], '4.1f')}\n"
        )
        selective = "   using selective dynamics as specified on POSCAR\n" * job.selective
        count = math.prod(job.mesh)
        fractions = self._fractions()
        direct = "".join(f"{_row(row, '11.8f')}\n" for row in fractions)
        cartesian = "".join(f"{_row(times(row, job.cell), '11.8f')}\n" for row in fractions)
        self.outcar.write(f""" vasp.0.0.0-mock 01Jan00 (build Jan 01 2000 00:00:00) complex
 executed on     a stand-in, not DFT date 2000.01.01  00:00:00
 running    1 mpi-ranks, on    1 nodes
 INCAR:
{incar}
{listed}{described}
Automatic generation of k-mesh.
 generate k-points for: {_row(job.mesh, "4d")}

 Found {count:6d} irreducible k-points:

 Following reciprocal coordinates:
            Coordinates               Weight
{_row(job.first_kpoint, "9.6f")}      1.000000

 Dimension of arrays:
   k-points           NKPTS = {count:6d}   number of bands    NBANDS={t["NBANDS"]:7d}
   number of dos      NEDOS =    301   number of ions     NIONS = {len(job.symbols):6d}
   total plane-waves  NPLWV =   1000
   ions per type =            {_row(job.counts, "3d")}

 Startparameter for this run:
   NWRITE = {t["NWRITE"]:6d}    write-flag & timer
   PREC   = {t["PREC"].lower()[:6]}    normal or accurate (medium, high low for compatibility)
   ISTART = {t["ISTART"]:6d}    job   : 0-new  1-cont  2-samecut
   ICHARG = {t["ICHARG"]:6d}    charge: 1-file 2-atom 10-const
   ISPIN  = {t["ISPIN"]:6d}    spin polarized calculation?
   LNONCOLLINEAR =      F non collinear calculations
   LSORBIT =      F    spin-orbit coupling
   LASPH  =      {_flag(t["LASPH"])}    aspherical Exc in radial PAW
 Electronic Relaxation 1
   ENCUT  = {t["ENCUT"]:6.1f} eV
   NELM   = {t["NELM"]:6d};   NELMIN={t["NELMIN"]:3d}; NELMDL= -5     # of ELM steps
   EDIFF  = {t["EDIFF"]:.1E}   stopping-criterion for ELM
   LREAL  =      {_flag(t["LREAL"])}    real-space projection
   LMAXMIX     = {t["LMAXMIX"]:4d} max onsite mixed and CHGCAR
 Ionic relaxation
   EDIFFG = {t["EDIFFG"]:.1E}   stopping-criterion for IOM
   NSW    = {t["NSW"]:6d}    number of steps for IOM
   NBLOCK = {t["NBLOCK"]:6d};   KBLOCK =      1    inner block; outer block
   IBRION = {t["IBRION"]:6d}    ionic relax: 0-MD 1-quasi-New 2-CG
   NFREE  = {t["NFREE"]:6d}    steps in history (QN), initial steepest desc. (CG)
   ISIF   = {t["ISIF"]:6d}    stress and relaxation
   ISYM   = {t["ISYM"]:6d}    0-nonsym 1-usesym 2-fastsym
   POTIM  = {t["POTIM"]:6.4f}    time-step for ionic-motion
   TEBEG  = {t["TEBEG"]:6.1f};   TEEND  ={t["TEEND"]:6.1f} temperature during run
   SMASS  = {t["SMASS"]:6.2f}    Nose mass-parameter (am)
  Mass of Ions in am
   POMASS = {"".join(f"{mass:6.2f}" for mass in job.masses)}
  Ionic Valenz
   ZVAL   = {"".join(f"{valence:6.2f}" for valence in job.valences)}
   NELECT = {t["NELECT"]:12.4f}    total number of electrons
   NUPDOWN= {t["NUPDOWN"]:12.4f}    fix difference up-down
   ISMEAR = {t["ISMEAR"]:5d};   SIGMA  = {t["SIGMA"]:6.2f}  broadening in eV -4-tet -1-fermi 0-gaus
   LORBIT       = {t["LORBIT"]:6d}    0 simple, 1 ext, 2 COOP (PROOUT), +10 PAW based schemes
 Dipole corrections
   LDIPOL =      {_flag(t["LDIPOL"])}    correct potential (dipole corrections)
   IDIPOL = {t["IDIPOL"]:6d}    1-x, 2-y, 3-z, 4-all directions
{hubbard or ""} Exchange correlation treatment:
   GGA     =    {t["GGA"].upper()}    GGA type
   LHFCALC =     {_flag(t["LHFCALC"])}    Hartree Fock is set to
   IVDW    = {t["IVDW"]:5d}    specifies the selected vdW correction

{selective}
{self._lattice()} k-points in reciprocal lattice and weights: Automatic
{_row(job.first_kpoint, "11.8f")}       1.000

 position of ions in fractional coordinates (direct lattice)
{direct}
 position of ions in cartesian coordinates  (Angst):
{cartesian}

{"-" * 104}


 k-point  1 :   0.0000 0.0000 0.0000  plane waves:     100

 maximum and minimum number of plane-waves per node :       100      100

""")

    def _structure(self, name=""):
        job = self.job
        flags = "".join(f'   <v type="logical" > {" ".join(_flag(free) * 3)} </v>\n' for free in job.free)
        selective = f'  <varray name="selective"  type="logical" >\n{flags}  </varray>\n' * bool(name and job.selective)
        opening = f' <structure name="{name}" >' if name else "  <structure>"
        return (
            f"{opening}\n  <crystal>\n{_varray('basis', job.cell)}"
            f'   <i name="volume">{volume(job.cell):18.8f} </i>\n{_varray("rec_basis", reciprocal(job.cell))}'
            f"  </crystal>\n{_varray('positions', self._fractions())}{selective} </structure>\n"
        )

    def _xml_header(self):
        job = self.job
        parameters = job.tags | {"ENMAX": job.tags["ENCUT"], "LREAL": bool(job.tags["LREAL"])}
        del parameters["ENCUT"]
        types = job.by_atom(range(1, len(job.counts) + 1))
        atoms = "".join(f"    <rc><c>{s:2}</c><c>{n:4d}</c></rc>\n" for s, n in zip(job.symbols, types, strict=True))
        species = "".join(
            "    <rc><c>{:4d}</c><c>{:2}</c><c>{:16.8f}</c><c>{:16.8f}</c><c>  {:38}</c></rc>\n".format(*row)
            for row in zip(job.counts, job.elements, job.masses, job.valences, job.titles, strict=True)
        )
        self.xml.write(f"""<?xml version="1.0" encoding="ISO-8859-1"?>
<modeling>
 <generator>
  <i name="program" type="string">vasp </i>
  <i name="version" type="string">0.0.0-mock  </i>
  <i name="subversion" type="string">01Jan00 (build Jan 01 2000 00:00:00) complex</i>
 </generator>
 <incar>
{_xml_tags(job.incar)} </incar>
 <kpoints>
  <generation param="{job.style}">
   <v type="int" name="divisions">{_row(job.mesh, "8d")} </v>
   <v name="usershift">{_row([0, 0, 0])} </v>
  </generation>
{_varray("kpointlist", [job.first_kpoint])}{_varray("weights", [[1]])} </kpoints>
 <parameters>
{_xml_tags(parameters)} </parameters>
 <atominfo>
  <atoms>{len(job.symbols):8d} </atoms>
  <types>{len(job.counts):8d} </types>
  <array name="atoms" >
   <dimension dim="1">ion</dimension>
   <field type="string">element</field>
   <field type="int">atomtype</field>
   <set>
{atoms}   </set>
  </array>
  <array name="atomtypes" >
   <dimension dim="1">type</dimension>
   <field type="int">atomspertype</field>
   <field type="string">element</field>
   <field>mass</field>
   <field>valence</field>
   <field type="string">pseudopotential</field>
   <set>
{species}   </set>
  </array>
 </atominfo>
{self._structure("initialpos")}""")

    def _site_moments(self):
        job = self.job
        if job.tags["ISPIN"] != 2 or job.tags["LORBIT"] < 10:
            return ""
        rows = "".join(f"{n:5d}   {_row([0, 0, m, m], '7.3f')}\n" for n, m in enumerate(job.moments, 1))
        return (
            f" magnetization (x)\n \n# of ion       s       p       d       tot\n{'-' * 42}\n{rows}{'-' * 50}\n"
            f"tot     {_row([0, 0, sum(job.moments), sum(job.moments)], '7.3f')}\n \n"
        )

    def step(self, number, energy_eV, forces, ending):
        job, tags = self.job, self.job.tags
        total = tags["NUPDOWN"] if tags["NUPDOWN"] >= 0 else sum(job.moments)
        moment = f"{total:15.7f}" if tags["ISPIN"] == 2 else ""
        iterations = tags["NELM"] if ending == "NELM" else min(3, tags["NELM"])
        outcar, xml = [], [" <calculation>\n"]
        log = ["       N       E                     dE             d eps       ncg     rms          rms(c)\n"]
        for n in range(1, iterations + 1):
            settled = ending == "EDIFF" and n > 1
            change_eV = -tags["EDIFF"] / 10 if settled and n == iterations else -0.1
            iterate_eV = energy_eV + (iterations - n) * (tags["EDIFF"] / 10 if settled else 0.1)
            log.append(
                f"DAV: {n:3d}    {iterate_eV - ENTROPY_EV:.12E}   {change_eV:.5E}   {change_eV:.5E}    96   0.1E-02\n"
            )
            xml.append(f"  <scstep>\n{_xml_energy(iterate_eV)}  </scstep>\n")
            outcar.append(f"""
{"-" * 39} Iteration {number:6d}({n:4d})  {"-" * 39}

      LOOP:  cpu time      0.0001: real time      0.0001
 total energy-change (2. order) :{change_eV:14.7E}  ({change_eV:14.7E})
 number of electron {tags["NELECT"]:15.7f} magnetization {moment}
  free energy    TOTEN  = {iterate_eV - ENTROPY_EV:18.8f} eV

  energy without entropy = {iterate_eV + ENTROPY_EV:17.8f}  energy(sigma->0) = {iterate_eV:17.8f}
""")
        positions = (times(row, job.cell) for row in self._fractions())
        table = "".join(f"{_row(p, '12.5f')}   {_row(f, '13.6f')}\n" for p, f in zip(positions, forces, strict=True))
        seconds, self.step_began = time.monotonic() - self.step_began, time.monotonic()
        self.outcar.write(f"""{"".join(outcar)}
 E-fermi :  -1.0000     XC(G=0):  -1.0000     alpha+bet : -1.0000

{"-" * 24} {ENDINGS[ending]} {"-" * 40}

{self._site_moments()}
 VOLUME and BASIS-vectors are now :
{RULE}
{self._lattice()}
 POSITION                                       TOTAL-FORCE (eV/Angst)
{RULE}
{table}{RULE}
    total drift:                                0.000000      0.000000      0.000000

  FREE ENERGIE OF THE ION-ELECTRON SYSTEM (eV)
  ---------------------------------------------------
  free  energy   TOTEN  = {energy_eV - ENTROPY_EV:18.8f} eV

  energy  without entropy= {energy_eV + ENTROPY_EV:17.8f}  energy(sigma->0) = {energy_eV:17.8f}

     LOOP+:  cpu time {seconds:11.4f}: real time {seconds:11.4f}
""")
        xml += [self._structure(), _varray("forces", forces), _xml_energy(energy_eV)]
        self.xml.write("".join(xml) + f'  <time name="totalsc">{seconds:8.2f}{seconds:8.2f}</time>\n </calculation>\n')
        energies = f"F= {energy_eV - ENTROPY_EV:.8E} E0= {energy_eV:.8E}"
        if self.temperature_K is None:
            summary = f"{energies}  d E ={energy_eV - self.before_eV:.6E}"
        else:
            summary = (
                f"T= {self.temperature_K:6.0f}. E= {energy_eV:.8E} {energies}  EK= 0.1E+01 SP= 0.0E+00 SK= 0.0E+00"
            )
        log.append(f"{number:4d} {summary}" + (f"  mag={total:11.4f}\n" if moment else "\n"))
        self.before_eV = energy_eV
        self.oszicar.write("".join(log))
        print("".join(log), end="")

    def modes(self, energies_eV):
        self.outcar.write(f"\n Eigenvectors and eigenvalues of the dynamical matrix\n {'-' * 52}\n\n")
        for number, energy_eV in enumerate(energies_eV, 1):
            meV = 1000 * abs(energy_eV)
            self.outcar.write(
                f"\n{number:4d} {'f/i=' if energy_eV < 0 else 'f  ='}{meV * 0.2417989:12.6f} THz "
                f"{meV * 1.519267:12.6f} 2PiTHz{meV * 8.065544:12.6f} cm-1 {meV:12.6f} meV\n"
            )

    def contcar(self):
        job = self.job
        lines = ["mock", "   1.0", *(_row(row, "21.16f") for row in job.cell), _row(job.elements, ">4")]
        lines += [_row(job.counts, "5d"), *["Selective dynamics"] * job.selective, "Direct"]
        for row, free in zip(self._fractions(), job.free, strict=True):
            lines.append(_row(row, "19.16f") + f"   {_flag(free)}" * 3 * job.selective)
        velocities = job.velocities if self.temperature_K is not None else [[0, 0, 0]] * len(job.free)
        Path("CONTCAR").write_text("\n".join([*lines, " ", *(_row(row, "15.8E") for row in velocities), ""]))

    def close(self):
        seconds = time.monotonic() - self.began
        self.xml.write(f"{self._structure('finalpos')}</modeling>\n")
        self.outcar.write(f"""
{self._site_moments()}
 General timing and accounting informations for this job:
 ========================================================

                  Total CPU time used (sec): {seconds:12.3f}
                         Elapsed time (sec): {seconds:12.3f}
                 Voluntary context switches:            1
""")
        for file in (self.outcar, self.xml, self.oszicar):
            file.close()
