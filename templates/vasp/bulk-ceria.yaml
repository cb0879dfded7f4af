# Bulk CeO2, for the lattice constant that goes with another U or functional.
like: bulk-metal
takes_u: true
kpoints: [9, 9, 9]
tags: {ISMEAR: 0, SIGMA: 0.05}
