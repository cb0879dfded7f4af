"""A local worker: reads one job folder a line, and answers each with a line that is empty unless the disk failed."""

import os
import queue
import sys
import threading
from pathlib import Path


def serve(campaign_folder: Path) -> None:
    orders, answers = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # mpirun would read our orders
    folders: queue.SimpleQueue[Path] = queue.SimpleQueue()

    def listen() -> None:
        for line in orders:
            folders.put(campaign_folder / line.rstrip("\n"))
        # The pipe closes however the planner ends, also by SIGKILL, and no work may go on unaccounted for.
        # The job's watchdog then ends its programs.
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    from catsieve.execution.jobs.job import run_here

    while True:
        folder = folders.get()
        try:
            with (folder / "job.log").open("ab") as log:
                os.dup2(log.fileno(), 1)
                os.dup2(log.fileno(), 2)
            run_here(folder)
            sys.stdout.flush()
            print(file=answers)
        except OSError as error:
            print(error, file=answers)


if __name__ == "__main__":
    serve(Path(sys.argv[1]))
