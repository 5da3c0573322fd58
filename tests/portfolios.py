"""Builds evidence from arrays and runs inference on it, with no file in between."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayesbatch.core.arrays import Floats
from bayesbatch.core.evidence import Cells, Evidence, Periods
from bayesbatch.core.settings import Settings
from bayesbatch.families import FAMILIES, parse_family
from bayesbatch.pipeline.inference.update import Inference, PriorGroup, infer
from bayesbatch.priors.methods import parse_method
from bayesbatch.priors.parsing import parse_prior


def evidence_of(
    totals: ArrayLike,
    exposure: ArrayLike,
    keys: Mapping[str, Sequence[Any]] | None = None,
    half_life: float | None = None,
) -> Evidence:
    """An entry for each segment, or a row for each segment and a column for each period. `keys` are the coarser."""
    totals, exposure = (np.array(each, dtype=float) for each in np.broadcast_arrays(totals, exposure))
    frame = pd.DataFrame({**(keys or {}), "segment": np.arange(len(totals))}).astype("str")
    if totals.ndim == 1:
        return Evidence(frame, totals, exposure)
    segment, period = (each.ravel() for each in np.indices(totals.shape))
    times = np.arange(totals.shape[1], dtype=float)
    periods = Periods(tuple(f"{2001 + time:.0f}" for time in times), times)
    weights = 0.5 ** (times[::-1] / (half_life or np.inf))
    cells = Cells(segment, period, totals.ravel(), exposure.ravel(), periods)
    return Evidence(frame, totals @ weights, exposure @ weights, cells)


def infer_from(family: str, evidence: Evidence, prior: str = "fit", **chosen: Any) -> Inference:
    """The inference under one prior, typed or fitted."""
    settings = Settings(family=family, prior=prior, segment=tuple(evidence.keys), **chosen)
    parsed = parse_family(family, "family")
    either = parse_method(prior, parsed, settings, "prior") or parse_prior(prior, parsed, "prior")
    return infer(parsed, evidence, [PriorGroup(np.arange(len(evidence)), either)], settings)


def hachemeister() -> tuple[Floats, Floats]:
    """Hachemeister's average claims and numbers of claims: five states by twelve quarters."""
    table = pd.read_csv(Path(__file__).parents[1] / "sample_data" / "hachemeister.csv")
    average, claims = (
        table.pivot(index="state", columns="quarter", values=name).to_numpy(dtype=float, copy=True)
        for name in ("average_claim", "claims")
    )
    return average, claims


def simulated(family: str, segments: int, seed: int = 0) -> tuple[str, Evidence]:
    """A family's setting, and segment totals drawn from the prior of its example."""
    random, kind = np.random.default_rng(seed), FAMILIES[family]
    example = kind.example
    if not kind.single_observation:
        exposure = random.integers(*example.exposure, segments).astype(float)
        return example.family, evidence_of(example.simulate(random, exposure), exposure)
    statistics = parse_family(example.family, "family").statistic(example.simulate(random, np.ones((segments, 30))))
    exposure = random.integers(3, 30, segments)
    return example.family, evidence_of((statistics * (np.arange(30) < exposure[:, None])).sum(axis=1), exposure)
