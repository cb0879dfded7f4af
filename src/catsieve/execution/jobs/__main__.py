"""What a queued job runs where there is no database: the folder that is named."""

import sys
from pathlib import Path

from catsieve.execution.jobs.processes import job_process

with job_process():
    from catsieve.execution.jobs.job import run_here

    run_here(Path(sys.argv[1]))
