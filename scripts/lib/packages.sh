# shellcheck shell=bash
# Which Debian packages each script needs, and how they get installed.

# shellcheck disable=SC2034 # The scripts that source this file choose among the lists.
{
  build_packages=(g++ cmake ninja-build libopenmpi-dev openmpi-bin libdnnl-dev libhdf5-dev
    libsentencepiece-dev libxxhash-dev zlib1g-dev libarchive-dev libicu-dev libcli11-dev
    nlohmann-json3-dev curl ca-certificates)
  test_packages=(libgtest-dev libgmock-dev python3-pytest python3-h5py python3-mpi4py libblas-dev
    dpkg-dev file git)
  cluster_packages=(slurmctld slurmd slurm-client iproute2 lmod)
  simulator_packages=(libsimgrid-dev)
  fuzz_packages=(clang-22 libclang-rt-22-dev g++ libxxhash-dev zlib1g-dev libarchive-dev
    libicu-dev nlohmann-json3-dev)
  lint_packages=(clang-format-22 clang-tidy-22 libomp-22-dev shellcheck python3-venv git)
}

say() { echo "${0##*/}: $*" >&2; }

# install_missing PACKAGE...: never fails. Where apt cannot be used, modules may well provide the
# same things, and CMake names whatever it then cannot find.
install_missing() {
  command -v apt-get >/dev/null || return 0
  local package missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  if ((EUID != 0)); then
    if ! may_sudo; then
      say "not root, so using what is loaded in place of these packages: ${missing[*]}"
      return 0
    fi
    apt=(sudo "${apt[@]}")
  fi
  say "installing ${missing[*]}"
  "${apt[@]}" update || true
  "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null ||
    say "apt could not install them; continuing with what is there"
}

# The test cluster needs root and starts daemons of its own. Debian would start the system's too, now
# and at every boot; those that were there before are left as they are.
install_cluster_packages() {
  ((EUID == 0)) || return 0
  local daemon new_daemons=()
  for daemon in munge slurmctld slurmd; do
    [[ -e /etc/init.d/$daemon ]] || new_daemons+=("$daemon")
  done
  SYSTEMD_OFFLINE=1 install_missing "${cluster_packages[@]}"
  for daemon in "${new_daemons[@]}"; do
    if [[ -e /etc/init.d/$daemon ]]; then update-rc.d "$daemon" disable; fi
  done
}

# A failed sudo is reported to a cluster's administrators, so only likely sudoers are asked.
may_sudo() {
  command -v sudo >/dev/null || return 1
  sudo -n -l >/dev/null 2>&1 && return
  [[ -t 0 && " $(id -Gn) " =~ \ (sudo|wheel|admin)\  ]] && sudo -v
}

# Debian 12 has no Apptainer. Never fails: without it one test skips.
install_apptainer() {
  local folder=${XDG_CACHE_HOME:-$HOME/.cache}/ringtrain/apptainer
  if [[ -x $folder/bin/apptainer ]] || ! command -v micromamba >/dev/null; then return; fi
  say "installing Apptainer into $folder"
  micromamba create --yes --quiet --prefix "$folder" --channel conda-forge apptainer ||
    say "Apptainer could not be installed; continuing without it"
}

# Debian's package of Environment Modules conflicts with Lmod's. Never fails: without it some tests skip.
install_environment_modules() {
  local folder=${XDG_CACHE_HOME:-$HOME/.cache}/ringtrain/environment-modules
  if [[ -f $folder/init/bash ]] || ! command -v micromamba >/dev/null; then return; fi
  say "installing Environment Modules into $folder"
  micromamba create --yes --quiet --prefix "$folder" --channel conda-forge environment-modules ||
    say "Environment Modules could not be installed; continuing without it"
}
