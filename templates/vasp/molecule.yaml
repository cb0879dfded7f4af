# Gas-phase references for clusters. They stay spin-polarised, or O2 would not be a triplet.
like: cluster
ignores: [kpoints, ISMEAR, SIGMA, ISPIN, NUPDOWN, LDIPOL, IDIPOL, DIPOL, EFIELD, KPAR, NBANDS]
