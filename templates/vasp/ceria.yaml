# Single atoms on ceria slabs. PBE+U, the cutoff and the convergence criteria follow
# Geiger, Sabadell-Rendón, Daelman and López, npj Comput. Mater. 8, 171 (2022).
kpoints: [1, 1, 1]
hubbard_eV: {Ce: 4.5}
tags:
  ENCUT: 500
  PREC: Accurate
  ALGO: Normal
  LREAL: Auto
  LASPH: true
  ISPIN: 2
  ISYM: 0
  ISMEAR: 0
  SIGMA: 0.05
  NELM: 200
  EDIFF: 1.0e-6
  LDIPOL: true
  IDIPOL: 3
  LORBIT: 11
  LCHARG: false
tasks:
  relax: {NSW: 500, POTIM: 0.2, EDIFFG: -0.01}
  cell: {EDIFFG: -0.01}
