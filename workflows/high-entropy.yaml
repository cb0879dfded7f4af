# O and OH over all sites of a random AgIrPdPtRu(111) alloy: distributions of adsorption energies, with VASP
system:
  kind: surfaces
  question: distribution
  metals: [Ag, Ir, Pd, Pt, Ru]  # in equal amounts, unless `compositions` says otherwise
  facet: fcc111
  size: [3, 3, 4]
  modes: [O-fcc, OH-atop]

engine:
  kind: vasp  # or gpaw, or espresso
  command: srun vasp_std

launcher:
  kind: hand  # or queue, launchpad or local
  cores: 32
  walltime_hours: 12

search:
  tolerance_eV: 0.05  # how far a distribution's quantiles may be off on average

budget:
  calculations: 300
