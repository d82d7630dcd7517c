# shellcheck shell=bash
# The JAX that the tests of --use_tpu run on the CPU. The caller has sourced packages.sh.

# Never fails: without JAX its tests skip, and the others run.
install_jax() {
  local folder=${XDG_CACHE_HOME:-$HOME/.cache}/ringtrain/jax
  local wanted=tests/tpu/requirements.txt
  # The copy is made last, so it also says that the installation is whole.
  cmp -s "$wanted" "$folder/requirements.txt" && [[ -x $folder/bin/python3 ]] && return

  install_missing python3-venv
  say "installing JAX into $folder"
  # Without the bytecode that pip compiles, every worker would take seconds longer to start.
  python3 -m venv --clear "$folder" &&
    "$folder/bin/pip" install --quiet --disable-pip-version-check -r "$wanted" &&
    cp "$wanted" "$folder/requirements.txt" && return
  say "JAX could not be installed; going on without it"
}
