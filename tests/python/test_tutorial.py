import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent


def test_the_tutorial_prints_what_it_does_with_pytorch():
    printed = subprocess.check_output(
        [sys.executable, "-W", "error", HERE / "tutorial.py"], text=True
    )
    assert printed == (HERE / "tutorial.txt").read_text()


def mypy(file, cache):
    command = [sys.executable, "-m", "mypy", "--strict", "--cache-dir", cache, file]
    return subprocess.run(command, capture_output=True, text=True).stdout


def test_the_stubs_accept_the_tutorial_and_refuse_mistakes(tmp_path):
    assert mypy(HERE / "tutorial.py", tmp_path).startswith("Success")

    mistakes = [
        "retape.zeros('2')",
        "retape.ones(2).sum(dims=0)",
        "retape.ones(2).max(0).shape",
        "retape.ones(2).shape = (1, 2)",
        "retape.nn.functional.relu(3)",
        "text: str = retape.ones(2).numel()",
    ]
    program = tmp_path / "mistakes.py"
    program.write_text("\n".join(["import retape", *mistakes]))
    report = mypy(program, tmp_path)
    for line, mistake in enumerate(mistakes, 2):
        assert f"mistakes.py:{line}: error" in report, mistake


def test_the_manual_runs():
    manual = (HERE / "../../docs/python.md").read_text()
    before, rest = manual.split("## On a GPU")  # on_card/test_graphs.py runs that section
    manual = before + rest.split("\n## ", 1)[1]
    blocks = [block.split("```")[0] for block in manual.split("```python\n")[1:]]
    assert blocks
    exec("\n".join(blocks), {})


def test_the_guide_to_transforms_runs():
    guide = (HERE / "../../docs/transforms.md").read_text()
    exec(guide.split("```python\n")[1].split("```")[0], {})
