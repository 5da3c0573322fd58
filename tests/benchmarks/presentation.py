"""What a workbook or a report costs, beside the same run to Parquet: `python tests/benchmarks/presentation.py`."""

from harness import BAYESBATCH, TYPED, in_turn, main, portfolio, process, save


def _compare(title, source, rounds, *, report=False):
    def run(output, *flags):
        return process(BAYESBATCH, "run", source, *TYPED, "--force", "-o", source.with_name(output), *flags)

    contenders = {
        "Parquet": run("out.parquet"),
        "workbook": run("out.xlsx"),
        "workbook, with no History": run("out.xlsx", "--history", "no"),
    }
    if report:
        contenders["workbook and report"] = run("out.xlsx", "--report", source.with_name("out.html"))
    in_turn(title, contenders, rounds, warm_up=rounds > 1)


def small(folder):
    _compare("2,000 rows, 200 segments", save(portfolio(2_000, 200), folder / "in.xlsx"), 7, report=True)


def large(folder):
    _compare("200,000 rows, 20,000 segments", save(portfolio(200_000, 20_000), folder / "in.xlsx"), 5, report=True)


def million(folder):
    _compare("3,000,000 rows, 1,000,000 segments", save(portfolio(3_000_000, 1_000_000), folder / "in.csv"), 1)


if __name__ == "__main__":
    main([small, large, million])
