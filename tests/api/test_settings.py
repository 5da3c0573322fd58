import pytest

import bayesbatch
from tests.tables import FRAME, HEADER, JOB, ROWS, csv_file, errors_of, refusal_of, run, workbook

DATA = [HEADER, *ROWS]
MODEL = [
    ["setting", "value", "help"],
    ["Family", "Poisson", "?"],
    ["convention", "TOTAL"],
    ["A heading"],
    ["threshold"],
]
PRIOR = ["prior", JOB["prior"]]
PRIORS = [["shape", "rate"], [7, 70]]


def prior_shape(result):
    return result.results["prior_gamma_shape"].iloc[0]


def test_keywords_beat_toml_which_beats_the_sheet(tmp_path):
    path = workbook(tmp_path, {"Settings": [*MODEL, PRIOR, ["level", "50%"], ["Half-life", 4]], "Data": DATA})
    config = csv_file(tmp_path, 'level = 0.8\n"half life" = 2\n', "job.toml")
    settings = bayesbatch.run(path, config=config, half_life=1).analyses[0].settings
    assert (settings.prior, settings.level, settings.half_life) == (JOB["prior"], 0.8, 1)


def test_prior_and_prior_table_are_one_choice(tmp_path):
    both = workbook(tmp_path, {"Settings": [*MODEL, PRIOR], "Data": DATA, "Priors": PRIORS}, "both.xlsx")
    assert "Settings!B6: prior is set, and Priors has priors too" in errors_of(bayesbatch.run, both)
    assert prior_shape(bayesbatch.run(both, prior="gamma(shape=3, rate=30)")) == 3
    assert prior_shape(bayesbatch.run(both, prior_table="priors")) == 7
    empty = workbook(tmp_path, {"Settings": [*MODEL, PRIOR], "Data": DATA, "Priors": PRIORS[:1]}, "empty.xlsx")
    assert prior_shape(bayesbatch.run(empty)) == 2


def test_a_path_is_relative_to_the_file_that_names_it(tmp_path):
    (folder := tmp_path / "job").mkdir()
    csv_file(folder, "shape,rate\n7,70\n", "priors.csv")
    config = csv_file(folder, 'prior_table = "priors.csv"', "job.toml")
    assert prior_shape(run(FRAME, config=config, prior=None)) == 7


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([["treshold", 1]], 'Settings!A6: There is no setting "treshold". Did you mean threshold?'),
        ([["level", 95]], 'Settings!B6: level is "95", but it must be between 0 and 1'),
        ([["family", "binomial"]], "Settings!A6: family is also set at Settings!B2"),
        ([[None, 0.9]], "Settings!A6: This row has a value but no setting"),
        ([["full_credibility", "1,082"]], "as 1082 or 1.082"),
        ([["next_exposure", "lats"]], "the name of a sheet or a file"),
        ([["fill_down", "maybe"]], "yes or no"),
        ([["encoding", "base64"]], "name of an encoding"),
        ([["segment", "segment, Segment"]], "no column comes twice"),
        ([["value", "exposure"]], "is already in use for something else"),
        ([["prior_by", "segment"], PRIOR], "prior_by is for a fitted prior"),
    ],
)
def test_a_bad_setting_is_named_with_its_cell(tmp_path, rows, expected):
    assert expected in errors_of(bayesbatch.run, workbook(tmp_path, {"Settings": [*MODEL, *rows], "Data": DATA}))


def test_a_remedy_is_worded_for_where_the_user_works(tmp_path):
    path = workbook(tmp_path, {"Settings": [*MODEL, PRIOR], "Data": [*DATA, ["Lakes", 2025, "n/a", 1]]})
    assert "set bad_rows to skip on the Settings sheet" in errors_of(bayesbatch.run, path)


def test_bad_toml(tmp_path):
    assert "line 1" in refusal_of(FRAME, config=csv_file(tmp_path, "family = poisson", "job.toml"))


@pytest.mark.parametrize("path", [r"C:\pricing\2024.xlsx", r"C:\Users\a.xlsx", r"results\new.xlsx"])
def test_a_windows_path_in_toml_is_told_to_take_single_quotes(tmp_path, path):
    assert "single quotes" in refusal_of(
        FRAME, config=csv_file(tmp_path, f'level = 0.9\nprevious = "{path}"', "job.toml")
    )


def test_a_result_serves_as_the_settings_with_its_priors_and_not_its_data(tmp_path):
    priors = csv_file(tmp_path, "shape,rate\n7,70\n", "priors.csv")
    run(FRAME[:2], tmp_path / "last.xlsx", prior=None, prior_table=priors, level=0.8, half_life=3)
    priors.unlink()
    result = bayesbatch.run(FRAME, config=tmp_path / "last.xlsx", half_life="none")
    assert (prior_shape(result), result.results["sum_statistic"].iloc[0]) == (7, 105)
    assert result.analyses[0].settings.level == 0.8
    assert prior_shape(run(FRAME, config=tmp_path / "last.xlsx")) == 2


def test_a_workbook_serves_as_the_settings_with_the_sheets_that_they_name(tmp_path):
    sheets = {
        "Settings": [*MODEL, ["next_exposure", "Plan"]],
        "Data": DATA[:2],
        "Plan": [["segment", "exposure"], ["Coast", 10], ["Hills", 20], ["Málaga", 30]],
        "Priors": PRIORS,
    }
    FRAME.to_csv(tmp_path / "d.csv", index=False)
    result = bayesbatch.run(tmp_path / "d.csv", tmp_path / "out.xlsx", config=workbook(tmp_path, sheets, "job.xlsx"))
    assert (prior_shape(result), result.results["next_exposure"].tolist()) == (7, [10, 20, 30])
    assert "verified" in bayesbatch.verify(tmp_path / "out.xlsx")
    assert "holds no settings" in refusal_of(FRAME, config=workbook(tmp_path, {"Data": DATA}))


def test_a_key_column_cannot_take_a_result_column_s_name():
    assert "cannot be named estimate" in refusal_of(FRAME.rename(columns={"segment": "estimate"}), segment="estimate")


def test_combined_workbooks_must_agree(tmp_path):
    first = workbook(tmp_path, {"Settings": [*MODEL, PRIOR], "Data": DATA[:3]}, "a.xlsx")
    second = workbook(
        tmp_path, {"Settings": [MODEL[0], ["convention", "per_unit"]], "Data": [HEADER, *ROWS[2:]]}, "b.xlsx"
    )
    assert '[b.xlsx]Settings!B2: convention is "per_unit" here' in errors_of(bayesbatch.run, [first, second])
    assert "The same data is already in" in errors_of(bayesbatch.run, [first, first])


def test_an_analysis_needs_no_settings_of_its_own(tmp_path):
    path = workbook(tmp_path, {"Settings": [["setting", "base", "stress"], ["dispersion", None, 2]], "Data": DATA})
    for result in (run(path), run(FRAME, analysis={"base": {}, "stress": {"dispersion": 2}})):
        assert result.results.query("segment == 'Coast'").set_index("analysis")["sum_statistic"].to_dict() == {
            "base": 105,
            "stress": 52.5,
        }


def test_several_analyses_and_their_product(tmp_path):
    sheets = {
        "Settings": [
            ["setting", "all", "frequency", "severity", "premium"],
            ["convention", "total"],
            ["family", None, "poisson", "exponential", "product(frequency, severity)"],
            ["sheet", None, None, "Paid"],
        ],
        "Data": DATA,
        "Paid": [["segment", "claims", "amount"], ["HILLS", 19, 38_000], ["Coast", 105, 100_000]],
        "Priors": [["analysis", "shape", "rate"], ["frequency", 2, 20], ["Severity", 6, 5000]],
    }
    result = bayesbatch.run(workbook(tmp_path, sheets), tmp_path / "out.xlsx")
    premium = result.results.query("analysis == 'premium'")
    by_hand = [107 / 2720.75 * 105_000 / 110, 21 / 730.75 * 43_000 / 24, 4 / 120.5 * 5000 / 5]
    assert premium["estimate"].tolist() == pytest.approx(by_hand)
    assert "verified" in bayesbatch.verify(tmp_path / "out.xlsx")
    sheets["Priors"][1][0] = "freq"
    assert 'Priors!A2: There is no analysis "freq"' in errors_of(bayesbatch.run, workbook(tmp_path, sheets))


@pytest.mark.parametrize(
    ("analyses", "expected"),
    [
        ({"Summary": {"level": 0.9}}, "name of its sheet"),
        ({"𠀀" * 16: {"level": 0.9}}, "up to 31 letters"),
        ({"a": {"level": 0.9}, "b": {"family": "product(a, c)"}}, 'no other analysis named "c"'),
        ({"a": {"segment": "year"}, "b": {"level": 0.9}, "c": {"family": "product(a, b)"}}, "same key columns"),
        (
            {
                "a": {"level": 0.9},
                "b": {"family": "kernel", "prior": "conjugate(eta=1, tau=1)"},
                "c": {"family": "product(a, b)"},
            },
            "b, whose family is kernel, has no mean",
        ),
    ],
)
def test_analyses_that_cannot_work(analyses, expected):
    assert expected in refusal_of(FRAME, analysis=analyses)
