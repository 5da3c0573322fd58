import numpy as np
import pytest

from bayesbatch.pipeline.aggregation.period_labels import is_calendar_period
from bayesbatch.pipeline.aggregation.periods import PeriodError, overlap, repeated, timeline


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
        (["2022", "2023*", "2024 (provisional)"], "year", [2, 1, 0]),
        (["22/23", "23/24"], "year", [1, 0]),
        (["1991", "2001", "2011", "2012"], "year", [21, 11, 1, 0]),
        (["12", "24", "120"], "period", [108, 96, 0]),
        (["99", "100", "103"], "period", [4, 3, 0]),
        (["1799", "1800", "1801"], "period", [2, 1, 0]),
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
        (["2015-2017", "2018-2020"], "cannot be read"),
        (["2312", "2401"], '"2312" and "2401" would be 89 steps apart'),
        (["2012", "2101"], "89 steps apart"),
        (["2352", "2401"], "49 steps apart"),
        (["20234", "20241"], "7 steps apart"),
        (["99", "00"], '"00" and "99"'),
        (["FY99", "FY00"], "99 steps apart"),
        (["52", "1"], "51 steps apart"),
    ],
)
def test_doubtful_periods_are_refused_only_when_order_matters(labels, cause):
    with pytest.raises(PeriodError, match=cause):
        timeline(labels, ordered=True)
    assert timeline(labels, ordered=False).position == [0, 1]


def test_calendar_periods_are_told_from_other_labels():
    assert all(map(is_calendar_period, ["2024", "FY2024", "2023-24", "2024Q1", "Mar 2024", "03/04/2024", "2024-W05"]))
    assert not any(map(is_calendar_period, ["7", "45322", "15-16", "20-24", "85+", "2312", "1850", "Sheet1", ""]))


def split(labels):
    return labels.split("; ")


@pytest.mark.parametrize(
    "labels",
    [
        "2015-2017; 2016-2018",
        "2015–2017; 2017–2019",
        "2001 - 03; 2002 - 04",
        "2001-03; 2002-04",
        "15-17; 16-18",
        "2015 to 2017; 2016",
        "2015/16 - 17/18; 2016/17 - 18/19",
        "Jan-Mar 2020; Feb-Apr 2020",
        "Nov-Jan 2020; Dec 2019",
        "Apr 2020 - Mar 2021; Jul 2020 - Jun 2021",
        "2020Q1-2020Q4; 2020Q4-2021Q3",
        "2020-01-01 to 2020-12-31; 2020-07-01 to 2021-06-30",
        "Year ending March 2023; Year ending June 2023",
        "2024; 2024Q2",
        "2024; 2024 (provisional)",
    ],
)
def test_periods_overlap_only_within_a_segment(labels):
    assert sorted(overlap(split(labels), np.array([1, 0, 1]), np.array([0, 1, 1]))) == [1, 2]
    assert overlap(split(labels), np.array([0, 1, 1]), np.array([0, 1, 1])) is None


@pytest.mark.parametrize(
    "labels",
    [
        "2015-2017; 2018-2020; 2021",
        "2015-2016; 2016-2017; 2017/18",
        "2023; 2024Q1; Q1 2024; 2024-04",
        "2024 Spring; 2024 Autumn; 2023",
        "2024 (Jan-Jun); 2024 (Jul-Dec)",
        "2019 and prior; 2020; 2021*",
        "01-24; 02-24; 03-24",
        "2024-02; 2024-02-01",
        "Jul 2020 - Jul 2021; Jul 2021 - Jul 2022",
        "2020-01-01 to 2021-01-01; 2021-01-01 to 2022-01-01",
        "Year ending March 2023; Year ending March 2024",
        "7; 2024; 45322",
    ],
)
def test_periods_that_lie_apart_or_are_the_same_do_not_overlap(labels):
    count = len(split(labels))
    assert overlap(split(labels), np.arange(count), np.zeros(count, int)) is None


@pytest.mark.parametrize(
    ("earlier", "new", "again"),
    [
        ("2023; 2024 (provisional)", "2024; 2025", "2024 (provisional)"),
        ("2024*", "2024", "2024*"),
        ("2024 YTD", "2024", "2024 YTD"),
        ("Jan; Feb", "February", "Feb"),
        ("2024-01-31; 2024-02-29", "2024-02-01", "2024-02-29"),
        ("2024-02-29", "2024-02-01", "2024-02-29"),
        ("2024-02-29", "2024-02-01; 2024-03-01", "2024-02-29"),
        ("2024-12-31", "2024-01-01", "2024-12-31"),
        ("2023Q4; 2024Q1; 2024Q2", "2024", "2024Q1; 2024Q2"),
        ("2024-01-01; 2024-01-02; 2024-02-05", "2024-01-02; 2024-02-05", "2024-01-02; 2024-02-05"),
        ("01/02/2024; 01/03/2024", "01/03/2024", "01/03/2024"),
        ("2024 P01", "2024 P1", "2024 P01"),
        ("Spring", "SPRING", "Spring"),
        ("(blank); 2023", "; 2024", "(blank)"),
    ],
)
def test_a_period_is_repeated_however_it_is_written(earlier, new, again):
    assert repeated(split(earlier), split(new)) == split(again)


@pytest.mark.parametrize(
    ("earlier", "new"),
    [
        ("2020 to 2023", "2022"),
        ("2015-2017", "2016-2018"),
        ("2024", "2024Q4"),
        ("2024", "2024 Spring"),
        ("2023/24", "2024"),
        ("FY2024", "2023"),
        ("2020 onwards", "2024"),
        ("2020+", "2024"),
        ("2020 to date", "2024"),
        ("Pre-2020", "2019"),
        ("Prior; 2015", "2010"),
        ("Mar 2024 YTD", "Jun 2024 YTD"),
        ("2024 v1", "2024 v2"),
        ("24", "2024"),
        ("Feb", "2024-02"),
        ("latest", "2024"),
        ("2024-02-01", "01/02/2024"),
        ("2024-01-31; 2024-02-29", "2024-02-10; 2024-02-11"),
    ],
)
def test_a_period_that_may_be_held_is_refused(earlier, new):
    with pytest.raises(PeriodError, match="Nothing shows that"):
        repeated(split(earlier), split(new))


@pytest.mark.parametrize(
    ("earlier", "new"),
    [
        ("2020 to 2023", "2024"),
        ("2023*; 2022 (restated)", "2024 (provisional)"),
        ("2023", "2024Q1"),
        ("2022/23", "2023/24"),
        ("2011-12", "2012-13"),
        ("2011-12", "2012-01"),
        ("FY2023", "FY2024"),
        ("Pre-2020; 2019 and prior; <2020; (blank)", "2020"),
        ("Prior; 2015", "2016"),
        ("Jan; Feb", "March"),
        ("2024 P01", "2024 P02"),
        ("01/24", "02/24"),
        ("2023/24 Q4", "2024/25 Q1"),
        ("2112", "2201"),
        ("2024-01-31; 2024-02-29", "2024-03-01"),
        ("2024-01-31; 2024-02-01", "2024-02-02"),
        ("2023-12-25; 2024-01-01", "2024-01-08"),
        ("2024-02-01", "2024-02-02"),
        ("01/01/2024; 01/02/2024", "01/03/2024"),
    ],
)
def test_a_period_that_lies_apart_is_new(earlier, new):
    assert repeated(split(earlier), split(new)) == []
