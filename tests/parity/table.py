"""Compares many ops, and reports on them."""

from collections import Counter
from typing import Any

from .isolation import Crash, Note, run_isolated
from .ops import by_family
from .tally import Settings, Tally, required_share, run_samples
from .variants import ERRORS, JVP, TRANSFORMS

Row = dict[str, Tally]  # by column

_NAME_WIDTH = 18


def compare_ops(
    library: Any, ops: list[str], columns: list[str], settings: Settings, processes: int
) -> dict[str, Row]:
    def work(job: tuple[str, str], note: Note) -> Tally:
        return run_samples(library, *job, settings, note)

    rows: dict[str, Row] = {op: {} for op in ops}
    batches = [[(op, column) for column in columns] for op in ops]
    for (op, column), result in run_isolated(work, batches, processes):
        if isinstance(result, Crash):
            label = result.last_note or f"{op} --dtype {column}"
            rows[op][column] = Tally(disagreements=[f"{label}\n    crashed: {result.cause}"])
        else:
            rows[op][column] = result
    return rows


def failing_ops(rows: dict[str, Row]) -> list[str]:
    def passes(row: Row) -> bool:
        is_compared = any(tally.total for tally in row.values()) or set(row) <= {
            ERRORS,
            *TRANSFORMS,
        }
        return is_compared and all(tally.passes(column) for column, tally in row.items())

    return [op for op, row in rows.items() if not passes(row)]


def _heading(column: str) -> str:
    for long, short in (("float", "f"), ("complex", "c"), ("uint", "u"), ("int", "i")):
        column = column.replace(long, short)
    return column


def _line(name: str, rows: list[Row], columns: list[str]) -> str:
    cells = []
    for column in columns:
        tallies = [row[column] for row in rows]
        agreed, total = sum(t.agreed for t in tallies), sum(t.total for t in tallies)
        # Rounded down, so that 100 means every sample.
        share = "-" if total == 0 else f"{1000 * agreed // total / 10:g}"
        cells.append(f"{share:>6}" + (" " if all(t.passes(column) for t in tallies) else "!"))
    samples = sum(tally.total for row in rows for tally in row.values())
    return f"{name:<{_NAME_WIDTH}}{samples:>7} {''.join(cells)}".rstrip()


def _print_disagreements(rows: dict[str, Row], limit: int) -> None:
    for op, row in rows.items():
        # Few are shown, so each column gets one before any gets two, and failing ones go first.
        ranked = [
            ((rank, tally.passes(column)), text)
            for column, tally in row.items()
            for rank, text in enumerate(tally.disagreements)
        ]
        if ranked and limit > 0:
            print(f"{op}: {len(ranked)} disagree")
            for _, text in sorted(ranked, key=lambda pair: pair[0])[:limit]:
                print(f"  ./dev parity {text}")
            print()


def print_report(rows: dict[str, Row], columns: list[str], limit: int) -> None:
    _print_disagreements(rows, limit)
    headings = "".join(f"{_heading(column):>6} " for column in columns)
    print(f"{'% that agree':<{_NAME_WIDTH}}samples {headings}".rstrip())
    for family, ops in by_family(rows).items():
        print(_line(f"{family} ({len(ops)})", [rows[op] for op in ops], columns))
        for op in ops:
            if any(tally.disagreements for tally in rows[op].values()):
                print(_line(f"  {op}", [rows[op]], columns))
    required = "".join(f"{100 * required_share(column):>6g} " for column in columns)
    print(f"{'required of an op':<{_NAME_WIDTH}}        {required}".rstrip())

    tallies = [tally for row in rows.values() for tally in row.values()]
    print(
        f"\n{sum(t.agreed for t in tallies)} of {sum(t.total for t in tallies)} samples agree, "
        f"{sum(t.by_float64 for t in tallies)} of them judged beside the float64 answer."
    )
    for column in TRANSFORMS:
        if own := [row[column] for row in rows.values() if column in row]:
            print(
                f"{column}: {sum(t.agreed for t in own)} of {sum(t.total for t in own)} agree. In "
                f"{sum(t.overruled for t in own)} of them torch.func differs from PyTorch's own "
                f"{'backward' if column == JVP else 'loop'}, which retape follows."
            )
    for difference, count in sum((t.excluded for t in tallies), Counter[str]()).items():
        print(f"{count} more are not compared: {difference}.")
    failing = failing_ops(rows)
    print(f"{len(rows) - len(failing)} of {len(rows)} ops pass.")
    if failing:
        print(f"Failing: {' '.join(failing)}")
