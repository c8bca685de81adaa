import argparse
import importlib
import os
import sys
import warnings
from pathlib import Path

import torch

from .cases import report_cases, run_cases
from .ops import by_family, find_ops, uncompared_ops
from .table import compare_ops, failing_ops, print_report
from .tally import Settings
from .variants import COLUMNS


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="./dev parity", description="Compares retape with PyTorch on the samples of op_db."
    )
    add = parser.add_argument
    add("what", nargs="*", help="ops, families of ops, or files of cases")
    add("--list", action="store_true", help="print the ops of each family and compare nothing")
    add("--dtype", action="append", choices=COLUMNS, help="only this column; may be repeated")
    add("--sample", type=int, help="only this sample, shown in full if it disagrees")
    add("--show", type=int, default=2, help="how many disagreements to show for each op")
    add("--seed", type=int, default=Settings.seed, help="of the samples; op_db's own by default")
    add("--thorough", action="store_true", help="add op_db's reference inputs, and strided copies")
    add("--strides", action="store_true", help="compare the strides of results too")
    add("--only-cases", action="store_true", help="run the files of cases and no ops")
    add("--jobs", type=int, default=len(os.sched_getaffinity(0)), help="processes to run at once")
    return parser


def main() -> int:
    parser = _parser()
    arguments = parser.parse_intermixed_args()
    retape = importlib.import_module("retape")
    every_op = find_ops(retape)
    families = by_family(every_op)
    if arguments.list:
        for family, names in families.items():
            print(f"{family}: {' '.join(names)}")
        return 0

    files: list[Path] = []
    ops: list[str] = []
    for word in arguments.what:
        op = word if word in every_op else word.rpartition(".")[0]  # a variant stands for its op
        if word.endswith(".py") and Path(word).is_file():
            files.append(Path(word))
        elif word in families or op in every_op:
            ops += families.get(word, [op])
        else:
            parser.error(f"{word} is not an op, a family or a Python file")
    if arguments.only_cases and not files:
        parser.error("--only-cases needs a file of cases")
    if arguments.jobs < 1:
        parser.error("--jobs must be at least 1")

    warnings.simplefilter("ignore")
    torch.set_num_threads(1)  # OpenMP's threads do not survive a fork
    passed = True
    if not arguments.only_cases:
        columns = [column for column in COLUMNS if column in (arguments.dtype or COLUMNS)]
        settings = Settings(arguments.seed, arguments.thorough, arguments.strides, arguments.sample)
        chosen = [op for op in every_op if op in (ops or every_op)]
        rows = compare_ops(retape, chosen, columns, settings, arguments.jobs)
        print_report(rows, columns, arguments.show)
        passed = not failing_ops(rows)
        if not ops and (uncompared := uncompared_ops(every_op)):
            print(f"Registered but not compared: {' '.join(uncompared)}. See tests/parity/ops.py.")
            passed = False
    for path in files:
        passed &= report_cases(path, run_cases(retape, path, arguments.jobs))
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
