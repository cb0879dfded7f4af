# How jobs reach PBS or Torque. Their cores and wall time come from campaign.yaml.
_fw_name: CommonAdapter
_fw_q_type: PBS
queue: workq  # qlaunch counts only the jobs of the queue named here
account:
ppnode:  # the cores of one node; needed only for jobs on several nodes
pre_rocket:  # shell lines that make VASP ready, such as: module load vasp
post_rocket:
# Only for qlaunch, which demands it.
rocket_launch: >-
  rlaunch -c CAMPAIGN singleshot
