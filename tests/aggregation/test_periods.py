import pytest

from bayesbatch.pipeline.aggregation.periods import PeriodError, timeline


@pytest.mark.parametrize(
    ("labels", "step", "ages"),
    [
        (["2024", "2021", "2023.0"], "year", [0, 3, 1]),
        (["10", "9", "-1"], "period", [0, 1, 11]),
        (["Year 2", "Year 10"], "period", [8, 0]),
        (["FY2024", "FY2022"], "year", [0, 2]),
        (["2011/12", "2012/13", "2014-2015"], "year", [3, 2, 0]),
        (["202412", "202501"], "month", [1, 0]),
        (["2024Q1", "Q3 2023", "2023-q4", "Q1 2024"], "quarter", [0, 2, 1, 0]),
        (["2024-03", "Dec 2023", "January 2024", "02/2024", "Sept-23"], "month", [0, 3, 2, 1, 6]),
        (["2024H1", "H1 2023"], "half-year", [0, 2]),
        (["2020-W53", "2021-W01"], "week", [1, 0]),
        (["2022-12-31", "2024-12-31"], "year", [2, 0]),
        (["2024-03-31", "2024-09-30 23:59:59"], "quarter", [2, 0]),
        (["31/01/2024", "01/03/2024"], "month", [2, 0]),
        (["01/31/2024", "03/01/2024"], "month", [2, 0]),
        (["01.02.2024", "01.03.2024"], "month", [1, 0]),
        (["1 Jan 2024", "Jan 15, 2024"], "week", [2, 0]),
        (["20240228", "20240301", "20240229"], "day", [2, 0, 1]),
        (["45322", "2024-03-31"], "month", [2, 0]),
        (["2024-02-01", "2024-04"], "month", [2, 0]),
    ],
)
def test_periods_are_counted_in_their_own_step(labels, step, ages):
    line = timeline(labels, ordered=True)
    times = line.periods.times
    assert (line.periods.step, [times[-1] - times[at] for at in line.position]) == (step, ages)


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (["03/04/2024", "05/04/2024"], "day or the month first"),
        (["13/04/2024", "04/14/2024"], "day or the month first"),
        (["2024", "2024Q1"], "different kinds"),
        (["2024Q1", "2024-05"], "different kinds"),
        (["202412", "202413"], "different kinds"),
        (["2024", "20244"], "different kinds"),
        (["Year-1", "Year-2"], "cannot be read"),
        (["Jan", "Feb"], "cannot be read"),
        (["2024-02-30", "2024-01-30"], "cannot be read"),
    ],
)
def test_doubtful_periods_are_refused_only_when_order_matters(labels, cause):
    with pytest.raises(PeriodError, match=cause):
        timeline(labels, ordered=True)
    assert timeline(labels, ordered=False).position == [0, 1]
