# Part of ./dev: the ways in which `./dev test` builds and tests. To add one, write a function
# test_NAME, which hands its arguments to ctest, and list it here and in the usage.

readonly configurations=(
  release simulated-card sanitize thread static separate clang onednn3 packages)

run_ctest() { ctest --preset "$1" --no-tests=error --parallel "$jobs" "${@:2}"; }

# test_preset NAME [CTEST OPTION...]
test_preset() {
  configure "$1"
  cmake --build --preset "$1" --parallel "$jobs" >&2
  run_ctest "$@"
}

build_release() {
  configure release -DRETAPE_BUILD_PYTHON=OFF
  build release
}

test_release() {
  build_release
  run_ctest release "$@"
}

# It shares build/release with the plain run, and builds only what the simulator's tests need.
test_simulated-card() {
  configure release -DRETAPE_BUILD_PYTHON=OFF
  if [[ $(ctest --preset simulated-card --show-only) == *'Total Tests: 0'* ]]; then
    say "skipping the simulated card, since the CUDA plugin is not built; see docs/cuda.md"
    return
  fi
  cmake --build --preset simulated-card --parallel "$jobs" >&2
  run_ctest simulated-card "$@"
}

test_sanitize() { test_preset sanitize "$@"; }
test_thread() { test_preset thread "$@"; }
test_static() { test_preset static "$@"; }
test_separate() { test_preset separate "$@"; }

test_clang() {
  need_packages "${clang_packages[@]}"
  test_preset clang "$@"
}

test_onednn3() {
  export RETAPE_ONEDNN3=$cache/onednn3
  [[ -e $RETAPE_ONEDNN3/lib/libdnnl.so.3 ]] ||
    make_conda_environment "$RETAPE_ONEDNN3" "${onednn3_packages[@]}"
  test_preset onednn3 "$@"
}

test_packages() {
  need_packages "${packaging_packages[@]}" "${python_packages[@]}"
  build_release
  run_ctest packages "$@"
}

# Each configuration runs in a process of its own, so that a failure does not stop the others.
test_all() {
  local name start verdict summary=() status=0
  for name in "${configurations[@]}"; do
    start=$SECONDS verdict=passed
    "$root/dev" test "--$name" "$@" || verdict=FAILED status=1
    summary+=("$name $verdict after $((SECONDS - start)) s")
  done
  printf '%s\n' "${summary[@]}"
  return $status
}
