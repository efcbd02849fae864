# shellcheck shell=bash
# What .ci/run and .ci/lint share. They source it in the project's root.

# shellcheck source=cmake/packages.sh
source cmake/packages.sh

# Debian's versions of LLVM's OpenMP exclude each other, so one that the machine has must do. See cmake/clang.cmake.
# shellcheck disable=SC2034
openmp_for_clang='libomp-22-dev|libomp-19-dev|libomp-16-dev|libomp-15-dev|libomp-14-dev'

# POLYROPE_VENV names a virtual environment of your own, which is used as it is.
venv=${POLYROPE_VENV:-$PWD/build/python-tools}

# Installs exactly what the given requirements files list, and none of its further dependencies.
install_python_packages() {
  [[ -z ${POLYROPE_VENV:-} ]] || return 0
  install_packages python3-venv
  [[ -x $venv/bin/pip ]] || /usr/bin/python3 -m venv "$venv"
  "$venv/bin/pip" install --quiet --disable-pip-version-check --no-deps --no-compile "${@/#/--requirement=}"
}
