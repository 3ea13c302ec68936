"""Scores the evidence check: python benchmarks/evidence_check.py

In evidence_check_data/*.txt, '=== NAME' opens an answer to that scenario, each line is a statement,
and ⟦ ⟧ marks an invention. A model wrote and labelled them. -v lists the mistakes, and
--chance shows how often a guessed figure passes.
"""

import json
import re
import sys
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from statistics import mean

from copilot.agent.check.claims import unverified
from copilot.records import Evidence, to_json

DATA = Path(__file__).with_name("evidence_check_data")
GUESSES = [
    "The error rate is {}%",
    "Memory is at {}%",
    "About {}% of customers are affected",
    "It has been failing for {} minutes",
    "Recovery takes {} minutes",
    "Requests time out after {} seconds",
]


@dataclass
class Score:
    answers: int = 0
    planted: int = 0
    true: int = 0
    missed: list[str] = field(default_factory=list)
    wrongly_flagged: list[str] = field(default_factory=list)


def literal_digits(text, evidence, questions):
    """The baseline: every number and code span must stand somewhere in the evidence as written."""
    known = to_json([[item.id, item.result] for item in evidence]) + " ".join(questions)
    claims = re.findall(r"(?<=`)[^`\n]+(?=`)|E?\d+(?:[.,:]\d+)*", text)
    return [claim for claim in claims if claim not in known]


@cache
def scenario(name):
    found = json.loads((DATA / "scenarios.json").read_text(encoding="utf-8"))[name]
    return [Evidence(**item) for item in found["evidence"]], [found["question"]]


def score(file, check=unverified):
    result = Score()
    for entry in file.read_text(encoding="utf-8").split("=== ")[1:]:
        name, _, answer = entry.partition("\n")
        flags = check(re.sub("[⟦⟧]", "", answer), *scenario(name))
        flags = [flag.strip("[]") for flag in flags]
        planted = re.findall("⟦(.*?)⟧", answer)
        stray = [flag for flag in flags if not any(overlap(flag, plant) for plant in planted)]
        # A line with no value in it cannot be flagged, so it is not counted as a success.
        checkable = re.findall(r"(?m)^(?!```)(?!.*⟦).*(?:\d|`|ctl |helm ).*", answer)
        result.answers += 1
        result.planted += len(planted)
        result.true += len(checkable)
        result.missed += [p for p in planted if not any(overlap(flag, p) for flag in flags)]
        result.wrongly_flagged += [
            f"{line}  <- {found}"
            for line in checkable
            if (found := [f for f in stray if stands_in(f, line)])
        ]
    return result


def stands_in(part, text):
    """As a whole: the 4 of 4.7.1 is not the figure 4."""
    return bool(re.search(rf"(?<!\d)(?<!\d[.,:]){re.escape(part)}(?![.,:]?\d)", text))


def overlap(flag, plant):
    plant = re.sub(r"(\.\d+):\d+$", r"\1", plant)  # an address is flagged without its port
    return stands_in(flag, plant) or stands_in(plant.strip("`$#"), flag)


def passing_by_chance(claim):
    """The share of 2 to 99 that pass in `claim` against a whole investigation, true ones too."""
    cases = [scenario("booking-full"), scenario("tracker-full")]
    return mean(not unverified(claim.format(n), *case) for case in cases for n in range(2, 100))


if __name__ == "__main__":
    for file in sorted(DATA.glob("*.txt")):
        for label, check in (("ours", unverified), ("literal digits", literal_digits)):
            s = score(file, check)
            caught, flagged = s.planted - len(s.missed), len(s.wrongly_flagged)
            print(
                f"{file.stem:12} {label:15} {s.answers} answers: caught {caught}/{s.planted} "
                f"({caught / s.planted:.1%}), "
                f"true flagged {flagged}/{s.true} ({flagged / s.true:.1%})"
            )
            if "-v" in sys.argv and check is unverified:
                print(*(f"  missed: {m}" for m in s.missed), *s.wrongly_flagged, sep="\n")
    for guess in GUESSES if "--chance" in sys.argv else []:
        bare, cited = (passing_by_chance(guess + end) for end in (".", " [E1]."))
        print(f"{guess.format('N'):40} passes for {bare:.0%} of N, citing E1 {cited:.0%}")
