import codecs
import csv
import io
import json

import numpy as np
import pandas as pd
import pytest

from bayesbatch.core.issues import Code, warning
from bayesbatch.writers.output import write_csv, write_findings
from tests.writers.findings import AWKWARD_KEYS, analysis_of, backtest_findings, findings_of, numbered, poisson_table


def test_csv_disarms_text_but_never_numbers():
    table = pd.DataFrame({"=key": ["=1+1", "+44", "-5", "@x", "\t=1", "a=b", 'x,"y"\n', None], "change": -1.5})
    stream = io.BytesIO()
    write_csv(table.astype({"=key": "category"}), stream)
    keys, numbers = zip(*csv.reader(io.StringIO(stream.getvalue().decode())), strict=True)
    assert keys == ("'=key", "'=1+1", "'+44", "'-5", "'@x", "'\t=1", "a=b", 'x,"y"\n', "")
    assert set(numbers[1:]) == {"-1.5"}


def test_a_csv_file_is_marked_as_utf8_and_keeps_every_digit_in_order(tmp_path):
    table = pd.DataFrame({"segment": "Zürich", "estimate": np.random.default_rng(0).lognormal(0, 30, 25_000)})
    table.loc[5, "estimate"] = np.nan
    write_findings(findings_of(analysis_of(table)), target := tmp_path / "OUT.CSV")
    assert target.read_bytes().startswith(codecs.BOM_UTF8)
    assert target.read_text("utf-8").splitlines()[6] == '"Zürich",'
    pd.testing.assert_frame_equal(pd.read_csv(target, engine="pyarrow"), table, check_exact=True)


def test_parquet_stacks_analyses_and_leaves_text_alone(tmp_path):
    findings = findings_of(
        analysis_of(poisson_table(AWKWARD_KEYS), "a"), analysis_of(numbered(2).assign(slope=1.5), "b")
    )
    write_findings(findings, target := tmp_path / "out.parquet")
    found = pd.read_parquet(target)
    assert list(found["segment"]) == [*AWKWARD_KEYS, "S0", "S1"]
    assert list(found["analysis"][-3:]) == ["a", "b", "b"]
    assert list(found["estimate"]) == list(findings.results["estimate"])
    assert found["slope"].count() == 2


@pytest.mark.parametrize("extra", [0, 10_001])
def test_json_is_valid_and_exact(tmp_path, extra):
    table = poisson_table([*AWKWARD_KEYS, *map(str, range(extra))])[["segment", "sd", "first_row", "prior_proper"]]
    table.loc[:3, "sd"] = [np.nan, 1e-300, 0.1 + 0.2, 1e22]
    table.loc[0, "first_row"] = pd.NA
    findings = findings_of(analysis_of(table), problems=[warning(Code.FOOTNOTE, "A1", 'A "note".')])
    write_findings(findings, target := tmp_path / "out.json")
    found = json.loads(target.read_bytes(), parse_constant=pytest.fail)
    assert list(found) == ["status", "results", "prior_fit", "issues", "reconciliation", "run"]
    assert found["results"] == table.astype(object).where(table.notna(), None).to_dict("records")
    assert (found["status"], found["prior_fit"], found["issues"][0]["message"]) == ("warnings", [], 'A "note".')


def test_json_spells_out_infinity(tmp_path):
    table = pd.DataFrame({"segment": ["a", "b", "c"], "log_marginal": [-np.inf, 1.5, np.nan]})
    write_findings(findings_of(analysis_of(table)), target := tmp_path / "out.json")
    assert [row["log_marginal"] for row in json.loads(target.read_bytes())["results"]] == ["-inf", 1.5, None]


def test_a_backtest_is_named_so_in_json(tmp_path):
    write_findings(backtest_findings(), target := tmp_path / "out.json")
    assert [row["half_life"] for row in json.loads(target.read_bytes())["backtest"]] == [None, None, None, 4]


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_single_table_does_not_wait_for_the_run_record(tmp_path, name):
    write_findings(findings_of(analysis_of(numbered(2)), run_record=pytest.fail), tmp_path / name)
    assert (tmp_path / name).stat().st_size
