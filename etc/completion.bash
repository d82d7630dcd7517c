# shellcheck shell=bash
# Completes ringtrain's commands, flags and names. It asks the program, so it is always up to date.

# _ringtrain_names PROGRAM HEADING: one section of `ringtrain list`.
_ringtrain_names() {
  "$1" list 2>/dev/null | sed -n "/^$2:/,/^\$/ s/^  \([^ ]*\).*/\1/p"
}

_ringtrain() {
  local program=$1 typed=$2 words command='' offers=''
  read -ra words <<<"${COMP_LINE:0:COMP_POINT}"
  local last=''
  if [[ ${COMP_LINE:COMP_POINT-1:1} != ' ' ]]; then
    last=${words[-1]}
    unset 'words[-1]'
  fi
  local commands word
  commands=$("$program" --help | sed -n 's/^  \([a-z-]*\( [a-z]\+\)\?\)  .*/\1/p')
  for word in "${words[@]:1}"; do
    if [[ $word == -- ]]; then return; fi
    if [[ $command == bench ]]; then
      command="bench $word"
    elif [[ -z $command || ($command == submit && $word == train) ]]; then
      command=$word
    fi
  done

  local flag=''
  if [[ $last == --*=* ]]; then
    flag=${last%%=*}
    # Bash ends a word at "=".
    if [[ $typed == = ]]; then typed=''; fi
  elif [[ $last != -* && ${words[-1]} == --* && ${words[-1]} != *=* ]]; then
    flag=${words[-1]}
  fi
  # shellcheck disable=SC2086 # A command may have two words.
  case $command/$flag in
    /*) offers=$(cut -d' ' -f1 <<<"$commands" | sort -u) ;;
    bench/*) offers=$(sed -n 's/^bench //p' <<<"$commands") ;;
    */--problem) offers=$(_ringtrain_names "$program" Problems) ;;
    */--model) offers=$(_ringtrain_names "$program" Models) ;;
    */--hparams[-_]set) offers=$(_ringtrain_names "$program" 'Hyperparameter sets') ;;
    */--hparams[-_]range) offers=$(_ringtrain_names "$program" 'Hyperparameter ranges') ;;
    */--workload) offers=$(_ringtrain_names "$program" 'Benchmark workloads') ;;
    */--*) offers=$("$program" $command --help | sed -n "s/^ *$flag[ =]\([a-z0-9_]*|[a-z0-9_|]*\).*/\1/p" | tr '|' ' ') ;;
    *) if [[ $last == -* ]]; then offers=$("$program" $command --help | grep -o '^ \{1,14\}--[a-z0-9_]*'); fi ;;
  esac
  mapfile -t COMPREPLY < <(compgen -W "$offers" -- "$typed")
}

complete -o default -F _ringtrain ringtrain
