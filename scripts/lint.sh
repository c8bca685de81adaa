# Part of ./dev: sorts files by language and hands them to the linters.

lint() {
  need_packages "${build_packages[@]}" "${test_packages[@]}" "${lint_packages[@]}"
  need_programs git clang-format-19 clang++-22 clang-tidy-22 shellcheck
  need_venv

  local file files=() formatted=() tidied=() modules=() scripts=() status=0
  for file in "$@"; do
    [[ -f $file ]] || die "there is no file $file"
    files+=("$(readlink -f "$file")")
  done
  cd "$root"
  if (($# == 0)); then
    mapfile -d '' files < <(git ls-files -z --cached --others --exclude-standard)
  fi
  for file in "${files[@]}"; do
    [[ -f $file ]] || continue
    file=${file#"$root/"}
    case $file in
      *.cpp) formatted+=("$file") tidied+=("$file") ;;
      # In a whole run, a header is checked through the sources that include it.
      *.h) formatted+=("$file") && if (($# > 0)); then tidied+=("$file"); fi ;;
      *.cu) formatted+=("$file") ;;
      *.py) modules+=("$file") ;;
      # These use variables and functions of ./dev, so shellcheck reads them through that script.
      scripts/*.sh) scripts+=(dev) ;;
      *) if head -n 1 "$file" | grep -qaE '^#!.*\b(ba)?sh\b'; then scripts+=("$file"); fi ;;
    esac
  done
  mapfile -t scripts < <(printf '%s\n' "${scripts[@]}" | sort -u | grep .)
  ((${#formatted[@]} + ${#modules[@]} + ${#scripts[@]} > 0)) ||
    die "found no C++ file, Python file or shell script to check"

  ((${#formatted[@]} == 0)) || clang-format-19 --dry-run --Werror "${formatted[@]}" || status=1
  ((${#scripts[@]} == 0)) || shellcheck -x -a "${scripts[@]}" || status=1
  ((${#modules[@]} == 0)) || lint_python "${modules[@]}" || status=1
  ((${#tidied[@]} == 0)) || tidy "${tidied[@]}" || status=1
  ((status == 0)) ||
    die "lint found faults; clang-format-19 -i and build/venv/bin/ruff format mend the formatting"
  say "lint passed: ${#formatted[@]} C++ files, ${#modules[@]} Python files and" \
    "${#scripts[@]} shell scripts"
}

# Tests need no annotations. mypy checks the built package, since only that has the generated stubs.
lint_python() {
  local file typed=() status=0
  for file in "$@"; do
    [[ $file == @(tests/python/*|python/retape/*|*_test.py) ]] || typed+=("$file")
  done
  "$venv/bin/ruff" check --quiet "$@" || status=1
  "$venv/bin/ruff" format --quiet --diff "$@" || status=1
  build_python python "$venv/bin/python"
  "$venv/bin/mypy" build/python/python/retape "${typed[@]}" || status=1
  return $status
}

tidy() {
  if has micromamba || has mamba || has conda; then need_onnxruntime; fi
  configure lint -DRETAPE_UNITY_BUILD=OFF -DRETAPE_BUILD_BENCH=ON -DRETAPE_BUILD_PYTHON=ON \
    -DPython_EXECUTABLE="$venv/bin/python" -DRETAPE_ONNXRUNTIME="${RETAPE_ONNXRUNTIME:-}"
  "$venv/bin/python" scripts/tidy.py --jobs "$jobs" build/lint "$cache/tidy" "$@"
}
