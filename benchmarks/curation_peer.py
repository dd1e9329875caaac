"""cleanlab's flags for each case in a folder. `benchmarks.curation` runs it."""

import json
import sys
import time
from pathlib import Path

import numpy as np
from cleanlab import Datalab
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedGroupKFold, cross_val_predict
from sklearn.preprocessing import normalize

ISSUES = ("label", "outlier")


def flags(case, with_probabilities):
    start = time.process_time()
    features, labels = (
        normalize(case["features"]),
        np.unique(case["labels"], return_inverse=True)[1],
    )
    given = {"features": features}
    if with_probabilities:
        given["pred_probs"] = cross_val_predict(
            LogisticRegression(C=10),
            features,
            labels,
            groups=case["groups"],
            cv=StratifiedGroupKFold(5),
            method="predict_proba",
        )
    lab = Datalab({"label": labels}, label_name="label", verbosity=0)
    lab.find_issues(**given, issue_types={issue: {} for issue in ISSUES})
    found = {x: np.flatnonzero(lab.get_issues(x)[f"is_{x}_issue"]).tolist() for x in ISSUES}
    return found | {"seconds": time.process_time() - start}


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    answers = [
        {
            "cleanlab, features": flags(case, False),
            "cleanlab, logistic regression": flags(case, True),
        }
        for case in map(np.load, sorted(folder.glob("*.npz")))
    ]
    (folder / "flags.json").write_text(json.dumps(answers))
