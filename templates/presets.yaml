# The presets of GPAW and Quantum ESPRESSO. VASP's have the same names, and are in vasp/.
# A mesh given by `length_A` has as many points along each of the first `axes` axes as the cell needs repeats to be so long.
# A `reference` keeps its k-points, smearing and spin, whatever the campaign's are.
cluster: {kpoints: [1, 1, 1], smearing_eV: 0.1, fmax_eV_per_A: 0.03}
molecule: {like: cluster, smearing_eV: 0.01, reference: molecule}
slab: {like: cluster, kpoints: {length_A: 30, axes: 2}, dipole: true}
slab-bulk: {like: cluster, kpoints: {length_A: 30, axes: 3}, fmax_eV_per_A: 0.02, reference: bulk}
solid: {like: cluster, kpoints: {length_A: 30, axes: 3}}
oxide-cell: {like: cluster, smearing_eV: 0.05, hubbard_eV: {Ce: 4.5}}
oxide: {like: oxide-cell, dipole: true}
oxide-molecule: {like: molecule, hubbard_eV: {Ce: 4.5}}
# A U describes an ion in an oxide. On the metal it would spoil the cohesive energy that adsorption is measured against.
bulk-metal: {like: slab-bulk, takes_u: false}
bulk-oxide: {like: slab-bulk, kpoints: {length_A: 25, axes: 3}, smearing_eV: 0.05, hubbard_eV: {Ce: 4.5}}
ceria: {like: oxide}
ceria-md: {like: oxide}
bulk-ceria: {like: bulk-oxide}
