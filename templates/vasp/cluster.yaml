# Metal clusters in a box. PBE and the cutoff follow Stottko, Dziadyk-Stopyra and Szyja, Catalysts 13, 1470 (2023).
kpoints: [1, 1, 1]
tags:
  ENCUT: 450
  PREC: Accurate
  LREAL: false
  ISPIN: 2
  ISYM: 0
  ISMEAR: 0
  SIGMA: 0.05
  NELM: 200
  EDIFF: 1.0e-5
  LORBIT: 11
  LCHARG: false
tasks:
  relax: {EDIFFG: -0.02}
  cell: {EDIFFG: -0.02}
