#!/bin/bash
# Tests the job's nodes, and names any that are sick. Give each GPU a rank:
#   ml ringtrain
#   sbatch --nodes=64 --gpus-per-node=4 --ntasks-per-node=4 --cpus-per-task=4 acceptance.sbatch \
#     [FLAGS OF BENCH LINKS] [THRESHOLDS OF DOCTOR]
# It runs `bench links`, and then `doctor` with the site's thresholds. The job fails if either does.
# It leaves links.html, links.json and exclude.txt in acceptance-JOB.
#SBATCH --job-name=acceptance
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
#SBATCH --time=00:30:00
set -e
# shellcheck source=slurm/launch.sh
source "${RINGTRAIN_ROOT:?is not set; run: ml ringtrain; sbatch --export=ALL ...}/share/ringtrain/slurm/launch.sh"

links_flags=(--output_dir="acceptance-$SLURM_JOB_ID") doctor_flags=()
while (($#)); do
  flag=("$1")
  shift
  if (($#)) && [[ $1 != -* ]]; then
    flag+=("$1")
    shift
  fi
  case ${flag[0]%%=*} in
    --min_*) doctor_flags+=("${flag[@]}") ;;
    --device | --precision | --stall_timeout) doctor_flags+=("${flag[@]}") ;&
    *) links_flags+=("${flag[@]}") ;;
  esac
done

links=0 doctor=0
launch ringtrain bench links "${links_flags[@]}" || links=$?
((links < 2)) || exit "$links"
launch ringtrain doctor "${doctor_flags[@]}" || doctor=$?
verdicts=(passed failed)
echo "Acceptance test: bench links ${verdicts[links]}, and doctor ${verdicts[doctor > 0]}."
exit $((doctor > 0 ? doctor : links))
