import codecs
import csv
import io
import json

import numpy as np
import pandas as pd
import pytest

import bayesbatch
from bayesbatch.writers.data_files import write_csv_rows, write_json
from tests.writers.results import AWKWARD_KEYS, POISSON, TYPED, claims, result_of, yearly


def test_csv_defuses_text_but_never_numbers():
    table = pd.DataFrame({"=key": ["=1+1", "+44", "-5", "@x", "\t=1", "a=b", 'x,"y"\n', None], "change": -1.5})
    stream = io.BytesIO()
    write_csv_rows(table.astype({"=key": "category"}), stream)
    keys, numbers = zip(*csv.reader(io.StringIO(stream.getvalue().decode())), strict=True)
    assert keys == ("'=key", "'=1+1", "'+44", "'-5", "'@x", "'\t=1", "a=b", 'x,"y"\n', "")
    assert set(numbers[1:]) == {"-1.5"}


def test_a_csv_file_is_marked_as_utf8_and_keeps_every_digit_in_order(tmp_path):
    result = result_of([f"Zürich {number}" for number in range(25_000)])
    result.write(target := tmp_path / "OUT.CSV")
    assert target.read_bytes().startswith(codecs.BOM_UTF8)
    columns = ["segment", "estimate", "lower", "log_marginal"]
    found = pd.read_csv(target, engine="pyarrow")
    pd.testing.assert_frame_equal(found[columns], result.results[columns], check_exact=True)


def test_parquet_stacks_analyses_and_leaves_text_alone(tmp_path):
    analyses = {"a": {}, "b": {"threshold": 0.1}}
    result = bayesbatch.run(claims(AWKWARD_KEYS), target := tmp_path / "out.parquet", analysis=analyses, **TYPED)
    found, count = pd.read_parquet(target), len(AWKWARD_KEYS)
    assert list(found["segment"]) == list(result.results["segment"])
    assert found["segment"][0] == "=1+1"
    assert list(found["analysis"]) == ["a"] * count + ["b"] * count
    assert list(found["estimate"]) == list(result.results["estimate"])
    assert found["prob_above"].count() == count


@pytest.mark.parametrize("extra", [0, 10_001])
def test_json_is_valid_and_exact(tmp_path, extra):
    result = result_of([*AWKWARD_KEYS, *(f"S{number}" for number in range(extra))])
    result.write(target := tmp_path / "out.json")
    found, table = json.loads(target.read_bytes(), parse_constant=pytest.fail), result.results
    assert list(found) == ["status", "results", "prior_fit", "issues", "reconciliation", "run"]
    assert found["results"] == table.astype(object).where(table.notna(), None).to_dict("records")


def test_json_spells_out_infinity_and_keeps_extreme_figures():
    figures, stream = [-np.inf, 1e-300, 0.1 + 0.2, 1e22, np.nan], io.BytesIO()
    write_json("ok", {"results": pd.DataFrame({"x": figures})}, stream)
    assert [row["x"] for row in json.loads(stream.getvalue())["results"]] == ["-inf", *figures[1:4], None]


def test_json_has_the_further_tables_and_names_a_backtest(tmp_path):
    bayesbatch.run(data := yearly(12, inflation=1.3), target := tmp_path / "out.json", **POISSON)
    found = json.loads(target.read_bytes())
    assert [row["actual"] for row in found["periods"]] == list(data.groupby("year")["claims"].sum())
    assert len(found["history"]) == len(data)
    bayesbatch.backtest(data, target := tmp_path / "backtest.json", **POISSON)
    assert "posterior" in {row["method"] for row in json.loads(target.read_bytes())["backtest"]}
