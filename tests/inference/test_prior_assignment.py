import pandas as pd
import pytest

from tests.tables import codes_of, csv_file, refusal_of, run

DATA = pd.DataFrame({"region": ["N", "N", "S"], "class": ["a", "b", "a"], "exposure": 10, "claims": 1})


def job(folder, priors):
    return {"segment": "region, class", "prior": None, "prior_table": csv_file(folder, priors, "priors.csv")}


def test_the_row_with_most_keys_wins_however_keys_are_spelt(tmp_path):
    table = run(DATA, **job(tmp_path, "Priors\nCLASS,region,shape,rate\nB ,n,3,30\n,,1,10\n,N,2,20\n")).results
    assert table["prior_gamma_shape"].tolist() == [2, 3, 1]
    assert table["prior_source"].tolist() == ["priors.csv:5", "priors.csv:3", "priors.csv:4"]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("N,,1,10\n,a,2,20\n", "priors.csv:2: This row and priors.csv:3 fit N / a equally well"),
        (",,1,10\n,,2,20\n", "equally well"),
        ("N,,1,10\n", "No row gives a prior for 1 segment: S / a"),
        (",,one,10\n", 'priors.csv:2, column shape: "one" is not a number'),
    ],
)
def test_ties_gaps_and_bad_cells(tmp_path, rows, expected):
    assert expected in refusal_of(DATA, **job(tmp_path, "region,class,shape,rate\n" + rows))


def test_a_fuller_row_settles_a_tie(tmp_path):
    table = run(DATA, **job(tmp_path, "region,class,shape,rate\nN,,1,10\n,a,2,20\nN,a,3,30\n")).results
    assert table["prior_gamma_shape"].tolist() == [3, 1, 2]


def test_rows_with_no_data_warn_and_whole_ones_give_their_prior(tmp_path):
    result = run(DATA, **job(tmp_path, "region,class,shape,rate\n,,1,10\nW,,2,20\nW,a,4,80\n"))
    last = result.results.iloc[-1]
    assert (len(result.results), last["region"], last["estimate"], last["flags"]) == (4, "W", 0.05, "no_data")
    assert pd.isna(last["first_row"])
    assert codes_of(result) == {"unused-prior"}


def test_a_misspelt_column_is_not_ignored(tmp_path):
    assert "Did you mean region?" in refusal_of(DATA, **job(tmp_path, "regoin,shape,rate\nN,1,10\n"))
    assert "neither a key column" in refusal_of(DATA, **job(tmp_path, "zone,shape,rate\nN,1,10\n"))
    assert not codes_of(run(DATA, **job(tmp_path, "shape,rate,notes\n1,10,from the manual\n")))


def test_next_exposure_from_a_table_or_the_last_period():
    data = pd.DataFrame({"segment": list("AABC"), "year": [1, 2, 1, 2], "exposure": [10, 20, 40, 80], "claims": 2})
    assert run(data, next_exposure="last").results["predicted"].tolist() == pytest.approx(
        [20 * 6 / 50, 0, 80 * 4 / 100]
    )
    plan = pd.DataFrame({"segment": ["a", "A", "B", "D", "Total"], "exposure": [20, 30, 60, 5, 115]})
    result = run(data, next_exposure=plan)
    assert result.results["predicted"].tolist() == pytest.approx([6, 4, float("nan")], nan_ok=True)
    assert result.issues["code"].tolist().count("next-exposure") == 2


def test_a_title_is_not_the_header_and_keys_need_one(tmp_path):
    assert run(DATA, **job(tmp_path, "Rate\nregion,shape,rate\n,7,10\n")).results["prior_gamma_shape"][0] == 7
    assert "has no header" in refusal_of(DATA, **job(tmp_path, ",shape,rate\nN,7,10\n"))
