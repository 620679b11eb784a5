"""Print how the time and peak memory of index grow with ten times the input. It needs a Unix."""

import csv
import os
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks import product
from benchmarks.collection import read_lines
from benchmarks.running import arguments, print_rows


def main() -> None:
    options = arguments(__doc__).parse_args()
    articles = read_lines(options.data / "news-archive" / "documents.jsonl.gz")
    text = "\n\n".join(each["content"] for each in articles)
    rows = {}
    with tempfile.TemporaryDirectory() as scratch:

        def write(suffix: str, size: int) -> Path:
            path = Path(scratch, f"{size}{suffix}")
            if suffix == ".jsonl":
                return product.write_lines(path, articles[:size])
            with path.open("w", encoding="utf-8", newline="") as file:
                if suffix == ".csv":
                    csv.writer(file).writerows([["content"], [text[:size]]])
                else:
                    file.write(text[:size])
            return path

        start = _measure(write(".jsonl", 1))
        for suffix, size, unit in ((".jsonl", 300, "articles"), *((s, 900_000, "characters") for s in (".csv", ".md"))):
            small, large = (_measure(write(suffix, each)) for each in (size, 10 * size))
            rows[f"{size:,} and {10 * size:,} {unit}, {suffix}"] = {
                "Seconds": f"{small[0] - start[0]:.1f}, {large[0] - start[0]:.1f}",
                "Peak memory, MB": f"{small[1] - start[1]:,.0f}, {large[1] - start[1]:,.0f}",
            }
    print(f"Beyond what one article takes: {start[0]:.1f} s and {start[1]:.0f} MB.")
    print_rows(rows)


def _measure(file: Path) -> tuple[float, float]:
    start = time.perf_counter()
    command = [product.COMMAND, "index", file, "--index", f"{file}.index", "--entities", "rules"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.perf_counter() - start, usage.ru_maxrss / 1_024


if __name__ == "__main__":
    main()
