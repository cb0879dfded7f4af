"""VASP under custodian. Only `engine.run` and `engine.write` load pymatgen and custodian.

Atoms are regrouped by potential for VASP, and results are in the job's own order. Results hold only the titles and
SHA-256 hashes of potentials. Outputs above 1 MB are gzipped, except a follow-up's.

Known tags are those that pymatgen lists, with a few dozen of VASP 6, VASPsol and VTST. Of a set of vibrations, only the
last displacement's electronic convergence is checked. vdw_kernel.bindat is not copied into a job's folder. A solvent
also acts on gas and bulk references; `extra_eV` in the table of corrections can take that back.
"""
