# shellcheck shell=bash
# What .ci/run and .ci/lint share. They source it in the project's root.

# shellcheck source=cmake/packages.sh
source cmake/packages.sh

# POLYROPE_VENV names a virtual environment of your own, which is used as it is.
venv=${POLYROPE_VENV:-$PWD/build/python-tools}

# Installs exactly what the given requirements files list, and none of its further dependencies.
install_python_packages() {
  [[ -z ${POLYROPE_VENV:-} ]] || return 0
  install_packages python3-venv
  [[ -x $venv/bin/pip ]] || /usr/bin/python3 -m venv "$venv"
  "$venv/bin/pip" install --quiet --disable-pip-version-check --no-deps --no-compile "${@/#/--requirement=}"
}
