"""One method against both detectors: making its pairs, and counting the right answers."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.secrecy import covers, detectors
from benchmarks.secrecy.covers import Cover, Parts
from benchmarks.secrecy.detectors import Network, Pairs, Scores
from benchmarks.secrecy.methods import Method
from glsnet_tf.inputs.samples import Samples
from glsnet_tf.inputs.views import view
from pipelines.errors import StegoError
from pipelines.io import jpeg
from pipelines.io.files import atomic_write, write_bytes
from pipelines.io.images import Pixels
from pipelines.measure.metrics import auc
from pipelines.parallel import map_on_all_cores

Result = dict[str, Any]
_EASY_STEPS = 400
_TURNS = 4


def make_pairs(parts: Parts, method: Method, payload: str, kept: Path | None = None) -> list[Pairs]:
    """Covers that the method refuses are left out. The folder `kept` caches the changes for a repeated run."""

    def stego_of(cover: Cover, seed: list[int]) -> Any:
        path = kept / "-".join(map(str, seed[1:])) if kept else None
        before = cover.samples.values
        if path and path.exists():
            after = before + np.fromfile(path, np.int8).reshape(before.shape)
            return (
                cover.image.with_luma(after[..., 0]) if isinstance(cover.image, jpeg.Jpeg) else after.astype(np.uint8)
            )
        stego = method.embed(cover, payload, np.random.default_rng(seed))
        if path:
            with atomic_write(path, sync=False) as file:
                file.write((Samples.of(stego).values - before).astype(np.int8).tobytes())
        return stego

    def views(place: tuple[int, int]) -> Pixels | None:
        cover = parts[place[0]][place[1]]
        try:
            pair = cover.image, stego_of(cover, [int.from_bytes(hashlib.sha256(payload.encode()).digest()[:4]), *place])
            return np.stack([view(Samples.of(image), method.chances(image, cover.rate(payload))) for image in pair])
        except StegoError:
            return None

    if kept:
        kept.mkdir(parents=True, exist_ok=True)
    found = []
    for number, part in enumerate(parts):
        made = map_on_all_cores(views, [(number, index) for index in range(len(part))])
        photos = [str(cover.photo) for cover, pair in zip(part, made, strict=True) if pair is not None]
        found.append(Pairs([pair for pair in made if pair is not None], photos))
    return found


def summary(scores: Scores, photos: Sequence[str]) -> dict[str, float]:
    """`margin` is half the width of the accuracy's 95% interval, with each photo as one draw."""
    right = ((scores.judged[0] <= 0).astype(float) + (scores.judged[1] > 0)) / 2
    by_photo = np.bincount(np.unique(photos, return_inverse=True)[1], right - right.mean())
    figures = {
        "accuracy": right.mean(),
        "margin": 1.96 * np.linalg.norm(by_photo) / len(right),
        "auc": auc(*scores.judged),
        "held_out_auc": auc(*scores.held),
    }
    return {name: round(float(figure), 4) for name, figure in figures.items()}


def _network_for(parts: Parts) -> Network:
    return Network(parts[0][0].pixels.shape[2], jpeg=parts[0][0].compressed)


def _judge(pairs: list[Pairs], network: Network | None, turns: int, *, is_jpeg: bool) -> Result:
    scores = {"features": detectors.by_features(pairs, jpeg=is_jpeg)}
    if network:
        scores["network"] = network.scores(pairs, turns)
        scores["together"] = detectors.together(scores["network"], scores["features"])
    counts = {"pairs": [len(part.views) for part in pairs]}
    return counts | {name: summary(found, pairs[2].photos) for name, found in scores.items()}


def quick(parts: Parts, method: Method, payload: str, *, pairs: int = 1200, steps: int = 0) -> Result:
    """For comparing designs: fewer pairs, and the network only if it gets `steps`. Give it no test covers."""
    made = make_pairs(covers.first(parts, (pairs, 200, covers.FULL[2])), method, payload)
    network = _network_for(parts) if steps else None
    if network:
        network.learn(made[0], steps)
    return _judge(made, network, 1, is_jpeg=parts[0][0].compressed)


def descend(
    parts: Parts, method: Method, easy: str, stages: Sequence[tuple[str, int]], folder: Path
) -> Iterator[tuple[str, Result]]:
    """One network learns the `easy` payload from a few pairs, and then each stage's payload for its number of steps.

    Finished stages are kept in `folder` and not done again.
    """
    network = _network_for(parts)
    for number, (payload, steps) in enumerate([(easy, _EASY_STEPS), *stages]):
        result, weights = (folder / f"{number}-{payload}-{steps}.{suffix}" for suffix in ("json", "npz"))
        if weights.exists():
            network.load(weights)
        if not result.exists():
            used = parts if number else covers.without_test(parts, covers.SMALL)
            pairs = make_pairs(used, method, payload, folder / f"{'changes' if number else 'easy'}-{payload}")
            if not weights.exists():
                network.learn(pairs[0], steps)
                network.save(weights)
            found = _judge(pairs, network, _TURNS if number else 1, is_jpeg=parts[0][0].compressed)
            write_bytes(result, json.dumps(found).encode())
        yield payload, json.loads(result.read_text())
