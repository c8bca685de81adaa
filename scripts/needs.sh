# Part of ./dev: installs what a command needs and does not find.

readonly build_packages=(g++ cmake ninja-build ccache libdnnl-dev libfmt-dev libsleef-dev
  libopenblas-openmp-dev zlib1g-dev libzip-dev libpng-dev libjpeg-dev nlohmann-json3-dev
  libprotozero-dev libcli11-dev)
readonly test_packages=(doctest-dev libgtest-dev catch2 libeigen3-dev libceres-dev pkgconf
  libopenmpi-dev openmpi-bin)
readonly data_packages=(dataset-fashion-mnist)
readonly lint_packages=(git clang-format-19 clang-22 clang-tidy-22 shellcheck)
readonly clang_packages=(clang-19 libomp-19-dev libclang-rt-19-dev)
readonly fuzz_packages=(clang-19 libclang-rt-19-dev)
readonly packaging_packages=(dpkg-dev file)
readonly python_packages=(git python3-dev python3-venv)
readonly python_tools=('nanobind~=3.1' numpy 'mpmath~=1.3' 'pytest~=9.2' 'ruff~=0.17.8'
  'mypy~=2.5.0' pillow 'tensorboard~=2.22')
readonly pytorch_packages=(python=3.13 pytorch-cpu=2.14.1 numpy)
# The makers and readers of the files that retape exchanges.
readonly exchange_tools=(safetensors 'onnx~=1.24.0' 'onnxruntime~=1.32.0' 'onnxscript~=0.7.2'
  'skl2onnx~=1.20.0' 'scikit-learn~=1.8.0' huggingface_hub)
readonly onnxruntime_packages=('onnxruntime-cpp=1.24.*=*cpu')
readonly jax_wheel='jax~=0.12.0'
readonly onednn3_packages=('onednn=3.13.*=omp*')
readonly rehearsal_packages=(gxx=13 sysroot_linux-64=2.34 python=3.12 pip)
readonly rehearsal_wheels=('cmake~=4.0' ninja torch==2.11.0 'nvidia-cuda-sanitizer-api==13.0.*')

readonly cache=${XDG_CACHE_HOME:-$HOME/.cache}/retape
readonly venv=$root/build/venv
readonly rehearsal_tools=$cache/gpu-rehearsal

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Commands that run side by side take turns, since apt refuses a second caller.
need_packages() {
  {
    if has flock; then flock 9; fi
    install_missing "$@" 9<&-
  } 9<"$root/dev"
}

install_missing() {
  if ! has dpkg-query || ! has apt-get; then
    say "without apt-get, install your system's equivalents of these Debian packages: $*"
    return
  fi
  local package missing=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0

  ((EUID == 0)) || has sudo || die "there is no sudo; as root, run: apt-get install ${missing[*]}"
  say "installing ${missing[*]}"
  # One unreachable source fails the update, though the packages may come from another.
  as_root apt-get update -qq >&2 || say "apt-get update failed; trying the lists that there are"
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2 ||
    die "apt-get could not install ${missing[*]}"
}

need_programs() {
  local program
  for program in "$@"; do
    has "$program" || die "$program is not on PATH"
  done
}

is_pytorch_environment() {
  compgen -G "$1/lib/libtorch_cpu.*" >/dev/null
}

# make_conda_environment FOLDER PACKAGE...
make_conda_environment() {
  local installer
  for installer in micromamba mamba conda; do
    has "$installer" || continue
    say "installing ${*:2} into $1"
    "$installer" create -y -p "$1" --override-channels -c conda-forge "${@:2}" >&2 ||
      die "$installer could not install them"
    return
  done
  die "this needs ${*:2} from conda-forge, and there is no micromamba, mamba or conda on PATH." \
    "Install one: micromamba is a single file, and Miniforge brings the other two."
}

# Exports RETAPE_PYTORCH, a conda environment that holds PyTorch and libtorch.
need_pytorch() {
  if [[ -n ${RETAPE_PYTORCH:-} ]]; then
    is_pytorch_environment "$RETAPE_PYTORCH" ||
      die "RETAPE_PYTORCH is $RETAPE_PYTORCH, but there is no libtorch in its lib folder"
    RETAPE_PYTORCH=$(readlink -f "$RETAPE_PYTORCH")
    export RETAPE_PYTORCH
    return
  fi
  export RETAPE_PYTORCH=$cache/pytorch
  is_pytorch_environment "$RETAPE_PYTORCH" ||
    make_conda_environment "$RETAPE_PYTORCH" "${pytorch_packages[@]}"
}

# Exports RETAPE_JAX, an environment whose Python has JAX.
need_jax() {
  export RETAPE_JAX=${RETAPE_JAX:-$cache/jax}
  ! "$RETAPE_JAX/bin/python" -c 'import jax' 2>/dev/null || return 0
  [[ $RETAPE_JAX == "$cache/jax" ]] || die "RETAPE_JAX is $RETAPE_JAX, but its Python has no JAX"
  [[ -x $RETAPE_JAX/bin/python ]] || make_conda_environment "$RETAPE_JAX" python=3.13 pip
  say "installing $jax_wheel into $RETAPE_JAX"
  "$RETAPE_JAX/bin/python" -m pip install --quiet --no-compile --root-user-action ignore \
    "$jax_wheel" >&2 || die "pip could not install it"
}

# Exports RETAPE_ONNXRUNTIME, a prefix with onnxruntime's headers and library.
need_onnxruntime() {
  [[ -z ${RETAPE_ONNXRUNTIME:-} ]] || return 0
  export RETAPE_ONNXRUNTIME=$cache/onnxruntime
  [[ -e $RETAPE_ONNXRUNTIME/lib/libonnxruntime.so ]] ||
    make_conda_environment "$RETAPE_ONNXRUNTIME" "${onnxruntime_packages[@]}"
}

# What a machine with a card is likely to have. It takes about 6 GB.
need_rehearsal_tools() {
  [[ -x $rehearsal_tools/bin/python ]] ||
    make_conda_environment "$rehearsal_tools" "${rehearsal_packages[@]}"
  "$rehearsal_tools/bin/python" -m pip install --quiet --no-compile --root-user-action ignore \
    "${rehearsal_wheels[@]}" >&2 || die "pip could not install ${rehearsal_wheels[*]}"
}

need_venv() {
  [[ $(cat "$venv/tools" 2>/dev/null) != "${python_tools[*]}" ]] || return 0
  need_packages "${python_packages[@]}"
  need_programs python3
  say "installing ${python_tools[*]} into $venv"
  python3 -m venv "$venv" || die "python3 could not make a virtual environment"
  "$venv/bin/python" -m pip install --quiet "${python_tools[@]}" >&2 ||
    die "pip could not install them"
  echo "${python_tools[*]}" >"$venv/tools"
}
