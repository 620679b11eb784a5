"""Print accuracy with weights that were fitted again without the collection that is scored. Run it again to go on."""

from pathlib import Path

from benchmarks.left_out import anchors, finds, refitting
from benchmarks.running import arguments, run_parts

PARTS = {
    "signals": refitting.signals,
    "links": finds.links,
    "anchors": anchors.figures,
    "similar": finds.similar,
    "same-issue": finds.same_issue,
    "later-stories": finds.later_stories,
}

if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--sets", nargs="+", help="In place of the usual sets, for a part that has several.")
    parser.add_argument("--mined", type=Path, default=Path("runs/mined/news"), help="Holds a folder for each set.")
    parser.add_argument("--model", default="news", help="Its tower and its term counts are used.")
    parser.add_argument("--encoder", help="For similar and same-issue: index with this in place of the tower.")
    parser.add_argument("--without-dates", action="store_true", help="For similar and same-issue.")
    parser.add_argument("--sample", type=int, default=0, help="For anchors: print so many suggestions of each outlet.")
    parser.add_argument("--seed", type=int, default=0, help="It draws that sample.")
    run_parts(parser, PARTS)
