"""How many swapped labels and foreign pictures are flagged, beside cleanlab on the same features.

python -m benchmarks.curation PROJECT OTHER_PROJECT [--peer PYTHON]

One file of each photograph in PROJECT is used, and the foreign pictures come from OTHER_PROJECT.
PYTHON has cleanlab[datalab].
"""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

from birds.core.project import open_project
from birds.curate.flags import LABEL, OUTLIER
from birds.curate.judging import labels_and_groups, photograph_features
from birds.curate.survey import survey
from birds.curate.suspects import find_suspects

SHARE = 0.05
SEEDS = range(100, 105)


def collection(path):
    with open_project(path) as project:
        found = survey(project)
        kept = [photo for photo in found.photographs if not photo.why_left_out]
        photos, features = photograph_features(project, kept)
    return features, *map(np.array, labels_and_groups(found, photos))


def swapped(own, random):
    features, labels, groups = own
    planted = random.choice(len(labels), round(SHARE * len(labels)), replace=False)
    changed = labels.copy()
    changed[planted] = [random.choice(sorted(set(labels) - {old})) for old in labels[planted]]
    return (features, changed, groups), planted


def mixed(own, foreign, random, classes):
    count = round(SHARE * len(own[0]))
    rows = random.choice(len(foreign[0]), count, replace=False)
    added = foreign[0][rows], random.choice(classes, count), foreign[2][rows]
    return tuple(map(np.concatenate, zip(own, added, strict=True))), len(own[0]) + np.arange(count)


def own_flags(features, labels, groups):
    start = time.process_time()
    flags = find_suspects(features, labels.tolist(), groups.tolist()).flags
    found = {kind: [row for row in flags if flags[row].issue == kind] for kind in (LABEL, OUTLIER)}
    return {"birds": found | {"seconds": time.process_time() - start}}


def peer_flags(python, cases):
    with tempfile.TemporaryDirectory() as folder:
        for number, (features, labels, groups) in enumerate(cases):
            np.savez(Path(folder, f"{number:03}"), features=features, labels=labels, groups=groups)
        script = Path(__file__).with_name("curation_peer.py")
        subprocess.run([python, "-P", script, folder], check=True, stdout=subprocess.DEVNULL)
        return json.loads(Path(folder, "flags.json").read_text())


def report(title, issue, trials, answers):
    print(f"{title}: {sum(len(planted) for _, planted in trials)} planted in {len(trials)} trials")
    for tool in answers[0]:
        found = [answer[tool] for answer in answers]
        hits = [
            np.isin(one[issue], trial[1]).sum() for one, trial in zip(found, trials, strict=True)
        ]
        recalls = [count / len(trial[1]) for count, trial in zip(hits, trials, strict=True)]
        flagged = [{*one[LABEL], *one[OUTLIER]} for one in found]
        any_hits = sum(len(rows & {*trial[1]}) for rows, trial in zip(flagged, trials, strict=True))
        print(
            f"  {tool:30} flagged as {issue} {np.mean(recalls):.3f} (least {min(recalls):.3f}),"
            f" precision {sum(hits) / max(1, sum(len(one[issue]) for one in found)):.3f};"
            f" either flag {any_hits / sum(len(trial[1]) for trial in trials):.3f},"
            f" precision {any_hits / sum(map(len, flagged)):.3f};"
            f" {np.median([one['seconds'] for one in found]):.2f} s of CPU"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("projects", type=Path, nargs=2)
    parser.add_argument("--peer")
    asked = parser.parse_args()
    own, foreign = map(collection, asked.projects)
    classes = sorted(set(own[1]))
    print(f"{len(own[0])} photographs in {len(classes)} classes")
    for title, issue, plant in (
        ("Swapped labels", LABEL, lambda random: swapped(own, random)),
        ("Foreign, in all classes", OUTLIER, lambda random: mixed(own, foreign, random, classes)),
        ("Foreign, in one", OUTLIER, lambda random: mixed(own, foreign, random, classes[-1:])),
    ):
        trials = [plant(np.random.default_rng(seed)) for seed in SEEDS]
        answers = [own_flags(*case) for case, _ in trials]
        if asked.peer:
            theirs = peer_flags(asked.peer, [case for case, _ in trials])
            answers = [ours | other for ours, other in zip(answers, theirs, strict=True)]
        report(title, issue, trials, answers)


if __name__ == "__main__":
    main()
