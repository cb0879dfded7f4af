# A queue runs a copy of this script, and the folder may have moved, so it is found by its job.json.
for folder in "$(dirname -- "$0")" "${SLURM_SUBMIT_DIR:-.}" "${PBS_O_WORKDIR:-.}" "$CATSIEVE_FOLDER" ""; do
    grep -qsF "$CATSIEVE_ID" -- "$folder/job.json" && break
done
cd -- "${folder:?Submit job.sh from inside its own folder.}" || exit
if command -v catsieve >/dev/null; then catsieve job .; else "$CATSIEVE_PYTHON" -P -m catsieve job .; fi
