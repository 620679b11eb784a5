"""What ``--data`` names: folders that ``mine`` wrote, and files of labelled pairs."""

from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from haystack_fbc.errors import InputError
from haystack_fbc.support.caching import fingerprint
from haystack_fbc.text.digest import DigestSettings
from haystack_fbc.text.languages import AUTO
from haystack_fbc_training.data.mined import ABOUT_FILE, Mined, Split, load_mined
from haystack_fbc_training.data.pairs import Pair, as_mined, read_pair_set, split_named
from haystack_fbc_training.data.preparing import read_collection, with_digests


@dataclass(frozen=True, kw_only=True)
class Data:
    """The data after it is read and checked. All the files of pairs make one set."""

    collections: list[Mined]
    pairs: list[Pair]
    pairs_name: str

    def count(self, split: Split) -> int:
        return sum(len(mined.of(split)) for mined in self.collections) + sum(pair.split == split for pair in self.pairs)

    def identity(self) -> str:
        mined = [
            [(mined.records[query.position].digest.source, asdict(query)) for query in mined.queries]
            for mined in self.collections
        ]
        return fingerprint(mined, [([side.id for side in pair.sides], pair.label, pair.split) for pair in self.pairs])

    def digested(
        self, settings: DigestSettings, splits: Collection[Split], in_own_languages: Collection[str] = ()
    ) -> list[Mined]:
        """:param in_own_languages: The sets that keep their documents' languages, if those were detected."""
        detecting = settings.model_copy(update={"language": AUTO})
        sets = [
            with_digests(mined, detecting if mined.name in in_own_languages and mined.has_languages else settings)
            for mined in self.collections
        ]
        if any(pair.split in splits for pair in self.pairs):
            sets.append(as_mined(self.pairs, splits, settings, self.pairs_name))
        return sets


def read_data(paths: Sequence[Path], documents: Sequence[Path] = (), encoding: str | None = None) -> Data:
    collections, files, names = [], [], []
    for path in paths:
        if (path / ABOUT_FILE).is_file():
            collections.append(load_mined(path))
            continue
        names.append(path.resolve().name)
        if not path.is_dir():
            files.append(path)
        elif pair_files := [file for file in sorted(path.glob("[!.]*")) if file.is_file() and split_named(file)]:
            files += pair_files
        else:
            raise InputError(
                f"{path} holds no files of pairs named train, dev or test. "
                "To train on a collection, first run: haystack-fbc-train mine"
            )
    pairs = read_pair_set(files, read_collection(documents, encoding), encoding) if files else []
    return Data(collections=collections, pairs=pairs, pairs_name=", ".join(names))
