# H on AgPd(111): the lowest arrangement of the top layer and the best site, for each composition, with VASP
system:
  kind: surfaces
  metals: [Ag, Pd]
  host: Pd  # fills the layers that are not alloyed; the campaign's own bulk Pd gives the lattice constant
  facet: fcc111
  size: [3, 3, 4]
  alloyed_layers: 1
  fixed_layers: 2
  modes: [bare, H-hollow]  # fcc and hcp hollows; `H` takes every site
  # single_atom: true  # only the pure host, and one atom of each other metal in it

engine:
  kind: vasp  # or gpaw, or espresso
  command: srun vasp_std

launcher:
  kind: hand  # or queue, launchpad or local
  cores: 32
  walltime_hours: 12

budget:
  calculations: 150
