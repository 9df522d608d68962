# Sourced by the scripts: the project's root, its builds, and the Python that the tests use.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# build FOLDER [CMAKE OPTION]...: prints nothing unless it fails. Two builds in one folder take turns.
build() {
  local folder=$root/$1 log
  shift
  mkdir -p "$folder"
  log=$({ flock 9 && cmake -S "$root" -B "$folder" -G Ninja "$@" && cmake --build "$folder"; } 2>&1 9<"$folder") || {
    echo "$log" >&2
    return 1
  }
}

# The options of build-address. Its three users share them, so that none makes the others compile it all again.
address_options=(-DCMAKE_C_COMPILER=clang -DDROVER_SANITIZE=address,undefined -DDROVER_FUZZERS=ON -DDROVER_TESTS=ON -DDROVER_WERROR=ON)

in_own_network() {
  local as_user=()
  ((EUID == 0)) || as_user=(--map-current-user --keep-caps)
  unshare --net "${as_user[@]}" sh -c 'ip link set lo up && exec "$@"' sh "$@"
}

use_python() {
  local venv=${DROVER_LAB_HOME:-$HOME/.cache/drover-lab}/venv
  if ! cmp -s "$root/tests/requirements.txt" "$venv/requirements.txt"; then
    python3 -m venv "$venv"
    "$venv/bin/pip" install -q --disable-pip-version-check -r "$root/tests/requirements.txt"
    cp "$root/tests/requirements.txt" "$venv/"
  fi
  export PATH=$venv/bin:$PATH PYTHONPATH=$root/tests PYTHONDONTWRITEBYTECODE=1
}
