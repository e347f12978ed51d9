"""The example that trains with Taylor attention."""

import re
import runpy
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples" / "train_recall.py"


def test_both_kinds_of_attention_learn_to_recall(capsys):
    runpy.run_path(str(EXAMPLE), run_name="__main__")
    found = re.findall(r"(\w+): recalls (.+)% before training, and (.+)% after", capsys.readouterr().out)
    assert [name for name, _, _ in found] == ["taylor", "softmax"]
    for _, before, after in found:
        assert float(before) < 15
        assert float(after) > 95
