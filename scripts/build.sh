# Part of ./dev: drives CMake.

readonly jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}

# With relative paths, copies of the repository share their objects.
export CCACHE_BASEDIR=${CCACHE_BASEDIR-$root}

# configure FOLDER [CMAKE OPTION...]: in build/FOLDER, with the preset of that name or else with
# release. Quiet unless it fails.
configure() {
  local preset=release output
  need_programs cmake ninja
  # ccache is looked for only now, since the command may just have installed it.
  if has ccache; then export CMAKE_CXX_COMPILER_LAUNCHER=${CMAKE_CXX_COMPILER_LAUNCHER-ccache}; fi
  if cmake -S "$root" --list-presets | grep -F "\"$1\"" >/dev/null; then preset=$1; fi
  output=$(cmake -S "$root" --preset "$preset" -B "$root/build/$1" "${@:2}" 2>&1) ||
    die "CMake could not configure the build:"$'\n'"$output"
}

# build FOLDER [TARGET...]: on standard error, which leaves standard output to a command's results.
build() {
  local targets=("${@:2}")
  cmake --build "$root/build/$1" --parallel "$jobs" --target "${targets[@]:-all}" >&2 ||
    die "the build in build/$1 failed"
}

# build_python FOLDER PYTHON: the package for that interpreter, which then finds it in PYTHONPATH.
build_python() {
  configure "$1" -DRETAPE_BUILD_PYTHON=ON -DPython_EXECUTABLE="$2"
  build "$1" retape_python
  export PYTHONPATH=$root/build/$1/python
}
