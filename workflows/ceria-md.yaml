# Molecular dynamics of single atoms on the 4O site of CeO2(100), with VASP, from each one's ground state.
system:
  kind: ceria
  metals: [Co, Rh, Ir, Cu]
  sites: [4O]
  cell: 2x2
  polarons: 4
  reconstructions: false
  check_kpoints: false
  # Starts when the search has ended, and goes on with its velocities after each wall time.
  md:
    temperature_K: 600
    time_ps: 10
    step_fs: 1
engine:
  kind: vasp
  command: mpirun -np {cores} vasp_std
  # gamma_command: mpirun -np {cores} vasp_gam  # quicker for these jobs, if your site has it
launcher:
  kind: queue  # SLURM or PBS; or launchpad, hand or local
  jobs: 4
  cores: 32
  walltime_hours: 24
budget:
  calculations: 200
search:
  tolerance_eV: 0.05
