# shellcheck shell=bash

# Installs those of the given Debian packages that are missing, and says which. Without apt, lists them all.
install_packages() {
  if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
    echo "This system has no apt. polyrope needs its equivalents of these Debian packages: ${*%%|*}"
    return
  fi

  local choices missing=() as_root=()
  for choices in "$@"; do
    # shellcheck disable=SC2086  # a|b becomes two names
    if [[ $(dpkg-query --show --showformat='${db:Status-Abbrev}' ${choices//|/ } 2>/dev/null) != *[ih]i\ * ]]; then
      missing+=("${choices%%|*}")
    fi
  done
  ((${#missing[@]} > 0)) || return 0

  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "Packages are missing, and there is no sudo. As root, run: apt-get install ${missing[*]}"
      return 1
    fi
    as_root=(sudo)
  fi
  echo "Installing ${missing[*]}"
  # One unreachable source fails the update, though the others may have all that is needed.
  "${as_root[@]}" apt-get update -qq || true
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends --no-remove "${missing[@]}"
}
