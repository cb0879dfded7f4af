# Bulk metals, the references of adsorption energies on ceria.
like: ceria
takes_u: false
kpoints: [15, 15, 15]
tags: {ISMEAR: 1, SIGMA: 0.1, LREAL: false, ISYM: null, LDIPOL: null, IDIPOL: null}
ignores: [kpoints, ISMEAR, SIGMA, LREAL, NUPDOWN, LDIPOL, IDIPOL, DIPOL, EFIELD, NBANDS]
