# How jobs reach SLURM. Their cores and wall time come from campaign.yaml.
_fw_name: CommonAdapter
_fw_q_type: SLURM
queue:  # the partition
account:
qos:
ntasks_per_node:  # the cores of one node; needed only for jobs on several nodes
cpus_per_task:  # threads of each MPI rank; launcher.cores counts them all
pre_rocket:  # shell lines that make VASP ready, such as: module load vasp
post_rocket:
# Only for qlaunch, which demands it.
rocket_launch: >-
  rlaunch -c CAMPAIGN singleshot
