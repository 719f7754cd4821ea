"""Feature ranking and decision trees against scikit-learn: CPU time, and cross-validated accuracy.

    python benchmarks/explain.py [--rows N] [CORPUS]

Accuracy needs a folder (CORPUS, or STREAMCODE_CORPUS) with tables/house_votes_84.csv and tables/soybean.csv.
"""

import argparse
import os
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.feature_selection import mutual_info_classif
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.tree import DecisionTreeClassifier

from streamcode import info

COLUMNS = 50
UNSEEN = 100_000


def timed(function, *arguments, **options):
    start = time.process_time()
    result = function(*arguments, **options)
    return result, time.process_time() - start


def make_table(rows):
    """Columns of 2 to 20 categories. Four decide among 3 classes, and a tenth of the labels are random."""
    random = np.random.default_rng(7)
    table = random.integers(0, random.integers(2, 21, COLUMNS), (rows, COLUMNS))
    effects = random.normal(size=(4, 20, 3))
    target = sum(effects[column, table[:, column]] for column in range(4)).argmax(axis=1)
    return table, np.where(random.random(rows) < 0.1, random.integers(0, 3, rows), target)


def speed(rows):
    table, target = make_table(rows + UNSEEN)
    (table, unseen), (target, truth) = np.split(table, [rows]), np.split(target, [rows])
    info.rank_features(table[:1000], target[:1000])  # compiles or loads the kernels
    info.grow_tree(table[:1000], target[:1000])
    print(f"{rows:,} rows x {COLUMNS} categorical columns, CPU seconds")

    ranking, ours = timed(info.rank_features, table, target, categorical=True)
    nats, theirs = timed(mutual_info_classif, table, target, discrete_features=True)
    gap = max(abs(each.gain - nats[each.name] / np.log(2)) for each in ranking)
    print(
        f"  ranking {ours:6.2f}, scikit-learn {theirs:6.2f}: {theirs / ours:.1f}x; differ by {gap:.0e} bits"
    )

    words = [f"kind {code}" for code in range(20)]
    frame = pd.DataFrame({at: pd.Categorical.from_codes(codes, words) for at, codes in enumerate(table.T)})
    for label, columns in (("categoricals", frame), ("text", frame.astype("string[pyarrow]"))):
        ours = timed(info.rank_features, columns, target)[1]
        print(f"  ranking, pandas {label:12} {ours:6.2f}: {theirs / ours:.1f}x")

    peer, theirs = timed(DecisionTreeClassifier(criterion="entropy", random_state=0).fit, table, target)
    print(f"  scikit-learn's tree {theirs:6.2f}, accuracy {peer.score(unseen, truth):.1%} on new rows")
    for label, categorical in (("as categories", True), ("as numbers", False)):
        tree, ours = timed(info.grow_tree, table, target, categorical=categorical)
        accuracy = np.mean(tree.predict(unseen) == truth)
        print(f"  tree, {label:13} {ours:6.2f}: {theirs / ours:.1f}x, accuracy {accuracy:.1%}")


def accuracy(path):
    table = pd.read_csv(path)
    target = table.pop("Class").to_numpy()
    encodings = {
        "one-hot": pd.get_dummies(table.astype(object), dummy_na=True).to_numpy(),
        "ordinal": table.apply(lambda column: column.astype("category").cat.codes)
        .replace(-1, np.nan)
        .to_numpy(),
    }
    scores = {}
    for seen, unseen in RepeatedStratifiedKFold(n_splits=8, n_repeats=5, random_state=0).split(table, target):
        for by in ("gain-ratio", "gain"):
            said = info.grow_tree(table.iloc[seen], target[seen], by=by).predict(table.iloc[unseen])
            scores.setdefault(by, []).append(np.mean(said == target[unseen]))
        for name, codes in encodings.items():
            peer = DecisionTreeClassifier(criterion="entropy", random_state=0).fit(codes[seen], target[seen])
            scores.setdefault(f"scikit-learn {name}", []).append(peer.score(codes[unseen], target[unseen]))
    print(f"{path.stem}: " + ", ".join(f"{name} {np.mean(each):.1%}" for name, each in scores.items()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", nargs="?", type=Path, default=os.environ.get("STREAMCODE_CORPUS"))
    parser.add_argument("--rows", type=int, default=1_000_000)
    options = parser.parse_args()
    if options.corpus:
        for name in ("house_votes_84", "soybean"):
            accuracy(options.corpus / "tables" / f"{name}.csv")
    speed(options.rows)
