# shellcheck shell=bash
# Functions that the batch scripts share. Slurm runs a copy of a script in another folder, so each one
# finds this file through RINGTRAIN_ROOT, which `ml ringtrain` sets.

PATH=$RINGTRAIN_ROOT/bin:$PATH

say() { echo "ringtrain: $*" >&2; }

# load_modules MODULE...
load_modules() {
  _find_module_command
  module load "$@" && return
  say "cannot load $*. 'module avail' lists the names here, and 'ringtrain settings' those asked for."
  return 2
}

# unload_modules MODULE...
unload_modules() {
  _find_module_command
  module unload "$@"
}

# require_program PROGRAM
require_program() {
  type -P -- "$1" >/dev/null && return
  say "there is no program '$1' to run. Check its path and permissions, or name its module in --modules."
  return 2
}

# export_setting NAME: sets RINGTRAIN_NAME from the settings files, unless it is set already.
export_setting() {
  local variable=RINGTRAIN_${1^^} value
  [[ -v $variable ]] && return
  value=$(ringtrain settings "$1") || exit
  export "$variable=$value"
}

# launch COMMAND...: runs it on every rank of the job.
launch() {
  local start
  _prepare_launch
  "${start[@]}" bash -c "exec $(printf '%q ' "$@")"
}

# launch_resumable COMMAND...: the same for `ringtrain train`, or a command that stops as it does.
# On USR1 or USR2 the ranks save and stop, and the job goes back into the queue.
launch_resumable() {
  local start launcher='' signal='' terminated='' status=0 output_dir
  trap '_pass_on USR1' USR1
  trap '_pass_on USR2' USR2
  trap 'terminated=yes; _pass_on TERM' TERM HUP INT QUIT ALRM XCPU
  _prepare_launch
  output_dir=$(_output_dir_in "$@")
  if [[ $output_dir ]]; then rm -f -- "$output_dir/stopped"; fi

  # In the background, because bash runs no trap while it waits for a command in the foreground.
  # A signal must not kill a launcher or a rank that has yet to install its handlers.
  (
    trap '' USR1 USR2
    exec "${start[@]}" bash -c "trap '' USR1 USR2; exec $(printf '%q ' "$@")"
  ) &
  launcher=$!
  if [[ $signal ]]; then _pass_on "$signal"; fi
  while kill -0 "$launcher" 2>/dev/null; do wait "$launcher" || true; done
  wait "$launcher" || status=$?
  launcher=''

  # mpirun undoes the trap above, so USR1 can still kill a rank in its first moments.
  if ((status != 0)) && [[ $signal == USR1 ]]; then status=75; fi
  # srun may report the signal with which it ended the slower ranks, in place of their 75.
  if ((status != 75)) && ! [[ $output_dir && -e $output_dir/stopped ]]; then return "$status"; fi
  _requeue || say "to resume, submit the job again${output_dir:+ with --output_dir=$output_dir}"
  return 75
}

# A job inherits the `module` function only from bash, and only with the rest of the environment.
_find_module_command() {
  local init
  for init in "${MODULESHOME:-}/init/bash" /usr/share/lmod/lmod/init/bash /etc/profile; do
    if type module &>/dev/null; then return; fi
    # shellcheck disable=SC1090
    if [[ -r $init ]]; then source "$init" || true; fi
  done
}

# Sets `start` to the launcher and its options, and the environment that the ranks need. They get
# their command as one word, since both launchers would read an argument ":" as their own syntax.
_prepare_launch() {
  if [[ ! -v SLURM_JOB_ID ]]; then
    say "this script runs in a Slurm job. Submit it with sbatch."
    exit 2
  fi
  export_setting data_dir
  export_setting launcher
  export_setting max_requeues
  export RINGTRAIN_DATA_DIR=${RINGTRAIN_DATA_DIR:-data}
  export SLURM_EXPORT_ENV=ALL # Otherwise sbatch's --export=NONE would hide the modules from the ranks.
  RINGTRAIN_JOB_END_TIME=$(_job_field EndTime '[0-9]*')
  export RINGTRAIN_JOB_END_TIME

  local choice=${RINGTRAIN_LAUNCHER:-auto}
  if [[ $choice == auto ]]; then
    choice=mpirun
    if grep -Eq '^(srun:)?\s*pmix(_v[0-9]+)?$' < <(srun --mpi=list 2>&1); then choice=srun; fi
  fi
  case $choice in
    srun)
      # Some releases of srun do not inherit --cpus-per-task from sbatch.
      start=(srun --mpi=pmix --kill-on-bad-exit ${SLURM_CPUS_PER_TASK:+"--cpus-per-task=$SLURM_CPUS_PER_TASK"})
      ;;
    mpirun) start=(mpirun --bind-to none) ;; # By default it binds each rank to one core.
    *)
      say "RINGTRAIN_LAUNCHER is '$choice', but must be auto, srun or mpirun."
      exit 2
      ;;
  esac
  say "job $SLURM_JOB_ID starts on $SLURM_JOB_NODELIST with ${start[*]}"
  # An #SBATCH line cannot depend on whether the job has GPUs, or on the size of its nodes.
  if ((${SLURM_CPUS_ON_NODE:-1} <= ${SLURM_GPUS_ON_NODE:-0})); then
    say "warning: this job has only one CPU per GPU, so its ranks and NCCL's threads compete for them." \
      "If the nodes have more, pass --cpus-per-task=4 to sbatch."
  fi
}

# _job_field NAME [PATTERN]: a value from Slurm's record of this job. Times are seconds since 1970.
_job_field() {
  SLURM_TIME_FORMAT=%s scontrol show job "$(_job_id)" |
    sed -n "2,\$ s/.* $1=\(${2:-[^ ]*}\).*/\1/p" | sed -n 1p
}

# The last task of an array has the id of the whole array.
_job_id() {
  printf %s "$SLURM_JOB_ID"
  if [[ ${SLURM_ARRAY_JOB_ID:-} == "$SLURM_JOB_ID" ]]; then printf _%s "$SLURM_ARRAY_TASK_ID"; fi
}

# The last --output_dir among the arguments, in any spelling that ringtrain takes.
_output_dir_in() {
  local folder=''
  while (($#)); do
    case $1 in
      --output[-_]dir=*) folder=${1#*=} ;;
      --output[-_]dir) folder=${2:-} ;;
    esac
    shift
  done
  printf %s "${folder/#\~\//"$HOME"/}"
}

# Tells the ranks to stop. It repeats the signal, because ranks that are still starting ignore it.
# The signal is always USR1, because srun kills the ranks when it gets TERM.
_pass_on() {
  signal=$1
  [[ $launcher ]] || return 0
  (
    trap '' USR1 USR2
    if [[ $signal == USR2 ]]; then _await_last_quarter; fi
    while kill -USR1 "$launcher" 2>/dev/null; do sleep 10; done
  ) &
}

# USR2 is Slurm's warning of the time limit. A job of a few minutes gets it as soon as it starts,
# and would never make progress. So the job first uses three quarters of its time.
_await_last_quarter() {
  local end=${RINGTRAIN_JOB_END_TIME:-0} began now
  began=$(_job_field StartTime '[0-9]*')
  now=$(date +%s)
  local pause=$((end - (end - ${began:-0}) / 4 - now))
  if ((pause > 0 && end - now <= 180)); then sleep "$pause"; fi
}

_requeue() {
  local count=${SLURM_RESTART_COUNT:-0}
  # scontrol would requeue even a cancelled job, so check whether the job is ending, and why.
  if [[ $terminated || $(_job_field JobState) != RUNNING ]] && [[ $(_job_field Reason) != TimeLimit ]]; then
    say "the job was ended from outside, so it does not requeue itself"
    return 1
  fi
  if ((count >= RINGTRAIN_MAX_REQUEUES)); then
    say "the job has reached max_requeues ($RINGTRAIN_MAX_REQUEUES)"
    return 1
  fi
  say "requeueing the job ($((count + 1)) of at most $RINGTRAIN_MAX_REQUEUES)"
  scontrol requeue "$(_job_id)"
}
