"""Draw docs/images/leakage.svg from finished experiments, a panel for each.

python -m benchmarks.leakage_chart OUT.svg TITLE=RESULTS...
"""

import argparse
import json
from pathlib import Path

from birds.pipeline.experiments.outputs import arm_claims
from birds.pipeline.experiments.results import ArmResult
from birds.report.claims_plot import claims_plot


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("panels", nargs="+", metavar="TITLE=RESULTS")
    arguments = parser.parse_args()
    panels = {}
    for panel in arguments.panels:
        title, _, folder = panel.partition("=")
        arms = json.loads(Path(folder, "arms.json").read_text())["arms"]
        panels[title] = arm_claims([ArmResult(**arm) for arm in arms])
    arguments.out.write_bytes(claims_plot(panels))


if __name__ == "__main__":
    main()
