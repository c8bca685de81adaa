"""Runs clang-tidy on files, and skips those that are unchanged since they last passed."""

import argparse
import hashlib
import json
import shlex
import subprocess
import sys
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TIDY = "clang-tidy-22"
CLANG = "clang++-22"
OPTIONAL_PARTS = {"cuda": "the CUDA toolkit", "nccl": "NCCL", "onnx": "onnxruntime"}
STAMP_SECONDS = 30 * 24 * 3600


def output_of(*command: str, folder: Path = ROOT) -> bytes:
    return subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout


class Checker:
    def __init__(self, build: Path, stamps: Path) -> None:
        self.build = build
        self.stamps = stamps
        self.commands: dict[Path, list[list[str]]] = defaultdict(list)
        for entry in json.loads((build / "compile_commands.json").read_text()):
            self.commands[Path(entry["file"])].append(shlex.split(entry["command"]))
        # This finds GCC's omp.h. Debian installs clang's for only one version at a time, and the
        # clang build uses another version than clang-tidy.
        folder = output_of("g++", "-print-file-name=include").decode().strip()
        self.gcc_headers = f"-idirafter{folder}"
        self.settings = output_of(TIDY, "--version") + (ROOT / ".clang-tidy").read_bytes()

    def stamp_of(self, file: Path) -> Path | None:
        """The file that marks a pass, named by a digest of all inputs. Headers have none."""
        if file not in self.commands:
            return None
        digest = hashlib.sha256(self.settings)
        for command in self.commands[file]:
            # Unlike plain preprocessing, this keeps macros and NOLINT comments.
            expand = [*command[1:], self.gcc_headers, "-E", "-frewrite-includes", "-o", "-"]
            try:
                text = shlex.join(expand).encode() + output_of(CLANG, *expand, folder=self.build)
            except subprocess.CalledProcessError:
                return None
            digest.update(text.replace(bytes(ROOT), b""))
        return self.stamps / digest.hexdigest()

    def findings(self, file: Path) -> str:
        stamp = self.stamp_of(file)
        if not (stamp and stamp.exists()):
            result = subprocess.run(
                [TIDY, "-p", self.build, "--quiet", f"--extra-arg={self.gcc_headers}", file],
                capture_output=True,
                text=True,
            )
            if result.returncode != 0:
                return f"{result.stdout}{result.stderr}{TIDY} failed on {file}\n"
            if stamp != self.stamp_of(file):  # it was edited meanwhile
                return ""
        if stamp:
            stamp.touch()
        return ""


def needs(part: str, file: Path) -> bool:
    folders = "backends", "tests/backends", "bench"
    return any(file.is_relative_to(ROOT / folder / part) for folder in folders)


def drop_unused(stamps: Path) -> None:
    for stamp in stamps.iterdir():
        if stamp.stat().st_mtime < time.time() - STAMP_SECONDS:
            stamp.unlink(missing_ok=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder with compile_commands.json")
    parser.add_argument("stamps", type=Path, help="the folder that remembers what has passed")
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()

    arguments.stamps.mkdir(parents=True, exist_ok=True)
    drop_unused(arguments.stamps)
    checker = Checker(arguments.build.resolve(), arguments.stamps)
    files = [file.resolve() for file in arguments.files]
    for part, library in OPTIONAL_PARTS.items():
        others = [file for file in files if not needs(part, file)]
        if others != files and not any(needs(part, file) for file in checker.commands):
            print(f"without {library}, clang-tidy skips the files that need it")
            files = others

    print(f"running clang-tidy on {len(files)} files", flush=True)
    failed = False
    with ThreadPoolExecutor(arguments.jobs) as pool:
        for findings in pool.map(checker.findings, files):
            print(findings, end="", flush=True)
            failed |= bool(findings)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
