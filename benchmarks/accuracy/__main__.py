"""Print the accuracy of the shipped checkpoints, beside their peers. Run it again to go on."""

from pathlib import Path

from benchmarks.accuracy import boxes, drop_in, libraries, news
from benchmarks.running import arguments, run_parts

PARTS = {
    "peers": news.beside_peers,
    "scores": news.scores,
    "networks": news.networks,
    "marks": news.same_event_marks,
    "stories": news.stories,
    "languages": news.languages,
    "chinese": news.chinese,
    "boxes": boxes.figures,
    "libraries": libraries.citations,
    "library-networks": libraries.networks,
    "check": libraries.check,
    "passages": libraries.passages,
    "pairs": libraries.pair_cosines,
    "drop-in": drop_in.behind_bm25,
    "hybrid": drop_in.hybrid,
}

if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--sets", nargs="+", help="In place of the usual sets, for a part that has several.")
    parser.add_argument("--dtype", default="float32", help="For peers: their networks run in this. Try bfloat16.")
    parser.add_argument("--model", default="news", help="For networks, drop-in and hybrid.")
    parser.add_argument("--mined", type=Path, default=Path("runs/mined/news"), help="For networks: the mined sets.")
    parser.add_argument("--queries", type=int, help="For drop-in and hybrid: ask a seeded sample of the queries.")
    run_parts(parser, PARTS)
