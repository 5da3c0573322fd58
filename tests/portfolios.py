"""Builds Experience from arrays and runs inference on it, with no file in between."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from bayesbatch.core.columns import PRIOR_FIT_COLUMNS
from bayesbatch.core.experience import Experience, Periods
from bayesbatch.core.issues import stop_on_errors
from bayesbatch.core.settings import Settings
from bayesbatch.families import FAMILIES, parse_family
from bayesbatch.pipeline.inference.analysis import prior_fit
from bayesbatch.pipeline.inference.description import Subject, prior_sentence
from bayesbatch.pipeline.inference.diagnostics import diagnose
from bayesbatch.pipeline.inference.model import build_model
from bayesbatch.pipeline.inference.results_table import result_columns
from bayesbatch.pipeline.inference.update import infer


class Simulated(Experience):
    @property
    def statistic(self):
        return self.totals["statistic"]

    @property
    def exposure(self):
        return self.totals["weight"]

    def take(self, segments):
        number = np.full(len(self), -1)
        number[segments] = np.arange(len(segments))
        renumbered = self.with_cells(segment=number[self["segment"]])
        return replace(
            renumbered.where(renumbered["segment"] >= 0), keys=self.keys.take(segments).reset_index(drop=True)
        )


def cells_of(segment, statistic, weight, **others):
    """Cells of one row each."""
    rows = np.ones(len(segment), int)
    sums = {"rows": rows, "first": np.cumsum(rows), "exposure": weight, "actual": statistic}
    scatter = {"squares": 0.0 * rows, "exposed": 1.0 * (weight > 0)}
    return pd.DataFrame({"segment": segment, **sums, "statistic": statistic, "weight": weight, **scatter, **others})


def experience_of(totals, exposure, keys=None):
    """An entry for each segment, or a row for each segment and a column for each year. `keys` are the coarser."""
    totals, exposure = (np.array(each, dtype=float) for each in np.broadcast_arrays(totals, exposure))
    frame = pd.DataFrame({**(keys or {}), "segment": np.arange(len(totals))}).astype("str")
    if totals.ndim == 1:
        return Simulated(frame, cells_of(np.arange(len(totals)), totals, exposure))
    segment, period = (each.ravel() for each in np.indices(totals.shape))
    times = np.arange(totals.shape[1], dtype=float)
    periods = Periods(tuple(f"{2001 + time:.0f}" for time in times), times, "year")
    return Simulated(frame, cells_of(segment, totals.ravel(), exposure.ravel(), period=period), periods)


class Inference:
    """An AnalysisResult, with what is made from it close at hand."""

    def __init__(self, result):
        self.result, self.experience = result, result.experience
        for name in ("prior_density", "posterior_density", "expected_range", "quantity"):
            setattr(self, name, getattr(result.posterior, name))

    def columns(self):
        return result_columns(self.result)[0]

    def interval(self):
        """`lower` and `upper`, without the cost of the other columns."""
        level = self.result.model.settings.level
        return self.result.posterior.collect(lambda block: dict(enumerate(block.ends(level)))).values()

    def flags(self):
        return result_columns(self.result)[1]

    def predict(self, exposure):
        return self.result.posterior.predict(exposure, self.result.model.settings.level)

    @property
    def prior_fit(self):
        return prior_fit(self.result).reindex(columns=list(PRIOR_FIT_COLUMNS)[1:])

    @property
    def issues(self):
        return list(diagnose(self.result, self.columns()))

    @property
    def levels(self):
        return next((each.fit.tables.get("Levels") for each in self.result.fits.values()), None)

    @property
    def prior_sentence(self):
        return prior_sentence(self.result, pd.DataFrame(self.columns()), Subject("claims", "years"))


def model_of(family, prior, table=None, **chosen):
    issues, chosen = [], {"factors": (), "origins": {"factors": "test"}} | chosen
    model = build_model(Settings(family=family, prior=prior, **chosen), table, issues)
    stop_on_errors(issues)
    return model


def infer_from(family, experience, prior="fit", table=None, **chosen):
    """The inference under one prior, typed or fitted."""
    return Inference(infer(model_of(family, prior, table, segment=tuple(experience.keys), **chosen), experience))


def hachemeister():
    """Hachemeister's average claims and numbers of claims: five states by twelve quarters."""
    table = pd.read_csv(Path(__file__).parents[1] / "sample_data" / "hachemeister.csv")
    average, claims = (
        table.pivot(index="state", columns="quarter", values=name).to_numpy(dtype=float, copy=True)
        for name in ("average_claim", "claims")
    )
    return average, claims


def simulated(family, segments, seed=0):
    """A family's setting, and segment totals drawn from the prior of its example."""
    random, kind = np.random.default_rng(seed), FAMILIES[family]
    example = kind.example
    if not kind.single_observation:
        exposure = random.integers(*example.exposure, segments).astype(float)
        return example.family, experience_of(example.simulate(random, exposure), exposure)
    statistics = parse_family(example.family, "family").statistic(example.simulate(random, np.ones((segments, 30))))
    exposure = random.integers(3, 30, segments)
    return example.family, experience_of((statistics * (np.arange(30) < exposure[:, None])).sum(axis=1), exposure)
