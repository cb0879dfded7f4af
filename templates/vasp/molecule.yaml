# Gas-phase references for clusters.
like: cluster
ignores: [kpoints, ISMEAR, SIGMA, NUPDOWN, LDIPOL, IDIPOL, DIPOL, EFIELD, KPAR]
