"""Check a leakage experiment against reference groups that it never saw.

python -m benchmarks.leakage_check RESULTS GROUPS

RESULTS is the folder that `birds experiment leakage` wrote. GROUPS is a CSV file that gives
each `path` its `photo` (the download that it is a variant of) and its `group` of copies.
Nothing here comes from birds, so that a fault in its counting would show.
"""

import argparse
import json
from pathlib import Path

import pandas as pd


def leak_shares(splits, arm):
    """For each role, the share of files whose reference group has another role too."""
    used = splits[splits[arm].notna()]
    roles = used.groupby(["fold", "reference"])[arm].transform("nunique")
    return (roles > 1).groupby(used[arm]).mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("groups", type=Path)
    arguments = parser.parse_args()
    reference = pd.read_csv(arguments.groups, index_col="path")
    splits = pd.read_csv(arguments.results / "splits.csv")
    splits["reference"] = reference.group[splits.path].to_numpy()

    kept = reference.photo[splits.path.unique()].value_counts()
    print(
        f"Of {reference.photo.nunique()} downloads, {(kept == 1).sum()} were kept once, "
        f"{(kept > 1).sum()} more than once and {reference.photo.nunique() - len(kept)} not at all."
    )
    rows = {}
    for arm in json.loads((arguments.results / "arms.json").read_text())["arms"]:
        shares = leak_shares(splits, arm["name"])
        rows[arm["name"]] = {
            "val, reported": arm["val_leak"],
            "val, reference": shares["val"],
            "test, reported": arm["test_leak"],
            "test, reference": shares["test"],
            "aside, reference": shares["aside"],
        }
    print(pd.DataFrame(rows).T.to_string(float_format="{:.2%}".format))


if __name__ == "__main__":
    main()
