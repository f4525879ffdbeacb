from pathlib import Path

import pytest

from support import shop


@pytest.fixture
def shops(here):
    """Three unrelated data sets. The last has another target."""
    Path("study").mkdir()
    for seed, name in enumerate("abc"):
        frame = shop((70,), seed)[["date", "sales", "price"]]
        frame.rename(columns={"sales": "units"} if name == "c" else {}).to_csv(
            f"study/{name}.csv", index=False
        )


@pytest.fixture
def write(shops):
    """Writes study/m.yaml. Its matrix starts on line 5."""

    def write(matrix, data="{path: a.csv, target: sales}", model="ridge"):
        axes = "".join(f"  {line}\n" for line in matrix.splitlines())
        Path("study/m.yaml").write_text(
            f"data: {data}\nmodel: {model}\nexecutor: inline\nmatrix:\n{axes}", "utf-8"
        )
        return "study/m.yaml"

    return write
