"""What a program gains, from the trials of csrc/override/survey."""

import statistics
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import torch

from myops import catalogue

Fields = dict[str, Any]

_COSTLIEST = 8
_BURST = 8  # of trials, in which each side runs first several times


@dataclass(frozen=True)
class Covered:
    """An operator's calls that ran on our kernels. Shares are of the program's time."""

    operator: str
    calls: int
    seconds: float
    share: float
    trials: int
    speedup: float | None  # ATen's time over ours
    tried_share: float  # of its own time: the calls that are like a tried one
    largest_difference: float | None
    relative_difference: float | None
    not_tried: list[str]  # why


@dataclass(frozen=True)
class Uncovered:
    operator: str
    calls: int
    seconds: float
    share: float
    why: str


@dataclass(frozen=True)
class Estimate:
    seconds: float  # of the program, without the trials
    seconds_comparing: float
    seconds_in_operators: float
    seconds_without_myops: float
    gain: float
    gain_in_operators: float
    covered: list[Covered]
    uncovered: list[Uncovered]


def _speedup(trials: list[Fields]) -> float:
    """For calls of one kind."""
    # The later trials stand for most of the calls, and a model's first pass for few.
    trials = trials[-max(_BURST, len(trials) // 2) :]

    def relative(side: str, turn: str) -> list[float]:
        return [trial[side] / trial["ours_again"] for trial in trials if trial["turn"] == turn]

    atens, ours = relative("aten", "ATen first"), relative("ours", "ours first")
    if len(atens) >= 2 and len(ours) >= 2:  # each with the caches as the program left them
        return statistics.median(atens) / statistics.median(ours)
    return statistics.median(relative("aten", "opening") + relative("aten", "ours first"))


def _steady_seconds(kind: Fields) -> float:
    """Without what only a first call pays, such as page faults, which ATen would pay alike."""
    first = kind["trials"][0] if kind["trials"] else {"ours": 0, "ours_again": 0}
    return kind["seconds"] - max(0, first["ours"] - first["ours_again"])


def _largest(values: Iterable[float | None]) -> float | None:
    return max((value for value in values if value is not None), default=None)


def _covered(name: str, kinds: list[Fields], whole: float) -> Covered:
    tried = [kind for kind in kinds if kind["trials"]]
    trials = [trial for kind in tried for trial in kind["trials"]]
    seconds, tried_seconds = (sum(kind["seconds"] for kind in group) for group in (kinds, tried))
    saved = sum(_steady_seconds(kind) * (_speedup(kind["trials"]) - 1) for kind in tried)
    return Covered(
        name,
        sum(kind["calls"] for kind in kinds),
        seconds,
        seconds / whole,
        len(trials),
        1 + saved / tried_seconds if tried else None,
        tried_seconds / seconds,
        _largest(trial["difference"] for trial in trials),
        _largest(trial["relative_difference"] for trial in trials),
        sorted({kind["obstacle"] for kind in kinds if kind["obstacle"]}),
    )


def _is_plumbing(name: str) -> bool:
    """Whether an operator only makes a view or calls others, so that no kernel could replace it."""
    space, _, operator = name.partition("::")
    packet = getattr(getattr(torch.ops, space), operator, None)
    overloads = [getattr(packet, key) for key in packet.overloads()] if packet else []
    return bool(overloads) and (overloads[0].is_view or _is_composite(overloads[0]))


def _is_composite(overload: Any) -> bool:
    return torch._C._dispatch_has_kernel(overload.name()) and overload.has_kernel_for_dispatch_key(
        torch._C.DispatchKey.CompositeImplicitAutograd
    )


def _uncovered(profile: list[Fields], whole: float) -> list[Uncovered]:
    records = [record for record in catalogue.records().values() if record.can_be_taken]
    ours = {f"aten::{packet}": record.name for record in records for packet in record.packets}
    times: dict[tuple[str, str], list[Fields]] = defaultdict(list)
    for row in profile:
        name = row["name"]
        if name in ours:
            if not row["was_taken"]:
                times[ours[name], "left or excluded"].append(row)
        elif not name.startswith(("myops::", "_myops::")) and not _is_plumbing(name):
            times[name.removeprefix("aten::"), "no kernel"].append(row)
    found = []
    for (name, why), rows in times.items():
        seconds = sum(row["seconds"] for row in rows)
        found.append(Uncovered(name, sum(r["calls"] for r in rows), seconds, seconds / whole, why))
    return sorted(found, key=lambda entry: -entry.seconds)[:_COSTLIEST]


def estimate(findings: Fields) -> Estimate:
    # Autograd's nodes and other spans are recorded too.
    profile = [
        row
        for row in findings["profile"]
        if all(part.isidentifier() for part in row["name"].partition("::")[::2])
    ]
    kinds: dict[str, list[Fields]] = defaultdict(list)
    for kind in findings["kinds"]:
        kinds[kind["operator"]].append(kind)
    in_operators = sum(row["seconds"] for row in (*profile, *findings["kinds"]))
    whole = max(findings["seconds"], in_operators)  # which is more where threads overlap
    covered = [_covered(name, group, whole) for name, group in kinds.items()]
    saved = sum(entry.seconds * (entry.speedup - 1) for entry in covered if entry.speedup)
    gain = 1 + saved / whole
    return Estimate(
        findings["seconds"],
        findings["seconds_aside"],
        in_operators,
        findings["seconds"] * gain,
        gain,
        1 + saved / in_operators if in_operators else 1,
        sorted(covered, key=lambda entry: -entry.seconds),
        _uncovered(profile, whole),
    )
