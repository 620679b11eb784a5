"""Time the product on news-politics. Nothing else should be running."""

from benchmarks.running import arguments, run_parts
from benchmarks.speed import stock, work

PARTS = {"pipeline": stock.pipelines, "ranker": stock.rankers, "indexing": stock.indexing, "work": work.figures}

if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--queries", type=int, default=60, help="The slower kinds of work ask a share of these.")
    parser.add_argument("--articles", type=int, default=1_000, help="The size of the archive to index and to box.")
    parser.add_argument("--kinds", nargs="+", choices=work.KINDS, default=work.KINDS, help="For work: what is timed.")
    parser.add_argument("--release", help="For work: a commit or an installed version's folder, to take turns with.")
    run_parts(parser, PARTS)
