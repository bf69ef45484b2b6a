"""The jobs that judge the package, each as a case of some suite in a few formats."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import geometric_mean

from benchmarks.cases import Row

FORMATS = ("floats", "int16", "int8", "int4")

Results = dict[str, list[Row]]  # by suite


@dataclass(frozen=True)
class Job:
    title: str
    suite: str
    cases: dict[str, str]  # their names, by format
    only_peer: str = ""  # where the cases name none

    def rows(self, results: Results) -> dict[str, Row]:
        by_name = {row.name: row for row in results.get(self.suite, [])}
        return {key: by_name[name] for key, name in self.cases.items() if name in by_name}


def _encoder(title: str, suite: str = "peers") -> Job:
    endings = {"floats": "float32", "int16": "int16", "int8": "int8"}
    return Job(title, suite, {key: f"{title}, {ending}" for key, ending in endings.items()})


def _network(title: str) -> Job:
    cases = _encoder(title).cases | {"int8": f"{title}, int8, against static int8"}
    return Job(title, "vision", cases)


def _translation(title: str) -> Job:
    return Job(title, "translation", {"int8": title}, "CTranslate2")


def _chat(model: str, job: str) -> Job:
    weights = {"floats": "bfloat16", "int8": "int8", "int4": "int4"}
    return Job(f"{model}, {job}", "chat", {k: f"{model}, {w}, {job}" for k, w in weights.items()})


def _lora(targets: str) -> Job:
    title = f"SmolLM2, LoRA on {targets}, 2 x 128"
    return Job(title, "adapters", {"int8": f"LoRA step, {targets}, 2x128, int8"}, "ATen")


GROUPS = {
    "Queries and short passes": [
        _encoder(title) for title in ("MiniLM, 1 x 16", "BERT base, 1 x 32", "MiniLM, 8 x 128")
    ],
    "Embedding text": [
        _encoder(f"MiniLM, 256 sentences{order}", "sentences") for order in ("", ", sorted")
    ],
    "Vision": [
        _encoder("DINOv2 small"),
        *(
            _network(f"{network}, batch {batch}")
            for network in ("ResNet-50", "MobileNetV3", "U-Net")
            for batch in (1, 8)
        ),
    ],
    "Speech and translation": [
        _encoder("Whisper tiny's encoder"),
        *(
            _translation(f"{job}, {beams}")
            for job in ("Whisper tiny", "T5 small, a sentence", "T5 small, 4 sentences")
            for beams in ("1 beam", "4 beams")
        ),
    ],
    "Chat": [
        _chat(model, job)
        for model in ("SmolLM2", "Llama 1B")
        for job in ("decoding", "8 sequences", "prompt of 256", "prompt of 2,048")
    ],
    "Fine-tuning": [
        Job(
            "MiniLM with AdamW, 8 x 64",
            "models",
            {"floats": "MiniLM, fine-tuning 8 x 64, float32, enable()"},
            "ATen",
        ),
        *map(_lora, ("q and v", "all layers")),
    ],
}


def _error(error: float | None) -> str:
    if error is None:
        return ""
    return f"{error:.0e}" if error < 1e-3 else f"{100 * error:.2g}%"


def lines(jobs: list[Job], results: Results) -> Iterator[list[str]]:
    for job in jobs:
        for index, (weights, row) in enumerate(job.rows(results).items()):
            peer, *slower = (
                [job.only_peer] if job.only_peer else sorted(row.others, key=row.others.__getitem__)
            )
            yield [
                *(job.title * (index == 0), weights, f"{1e3 * (row.seconds or 0):,.1f}"),
                *(f"**{row.ratios[0]:.2f}**", peer),
                *(_error(row.errors.get(side)) for side in ("ours", peer)),
                ", ".join(f"{other} {row.others[other][0]:.2f}" for other in slower),
            ]


def means(results: Results) -> Iterator[list[str]]:
    for group, jobs in GROUPS.items():
        rows = [job.rows(results) for job in jobs]
        columns = ([found[key].ratios[0] for found in rows if key in found] for key in FORMATS)
        yield [group, *(f"{geometric_mean(ratios):.2f}" if ratios else "" for ratios in columns)]
