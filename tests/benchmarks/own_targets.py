"""Times bayesbatch against itself: untidy files, hostile ones, batches, backtests and a very long file.

python tests/benchmarks/own_targets.py [untidy] [hostile] [batch] [backtest] [streaming]
"""

import zipfile

import pyarrow as pa
import pyarrow.csv
import xlsxwriter
from harness import BAYESBATCH, POISSON, TYPED, Timing, in_turn, main, portfolio, process, save, save_rows


def _run(source, *flags, exit_code=0):
    return process(BAYESBATCH, "run", source, "--force", *(flags or TYPED), exit_code=exit_code)


def _report_rows(frame):
    """The table as a report would print it: titles, a subtotal for each segment, and decimal commas."""

    def printed(number):
        return f"{number:,.2f}".translate(str.maketrans(",.", ".,"))

    yield from (["Motor portfolio"], ["Simulated data"], [], list(frame))
    for name, rows in frame.groupby("segment"):
        yield from (
            [name, period, printed(exposure), count] for _, period, exposure, count in rows.itertuples(index=False)
        )
        yield [f"{name} Total", "", printed(rows["exposure"].sum()), int(rows["count"].sum())]
    yield from (["Grand Total", "", printed(frame["exposure"].sum()), int(frame["count"].sum())], [], ["Provisional"])


def untidy(folder):
    frame = portfolio(200_000, 20_000)
    report = list(_report_rows(frame))
    (folder / "untidy.csv").write_text("\n".join(";".join(map(str, row)) for row in report))
    save_rows(report, folder / "untidy.xlsx")
    bad = frame.assign(count=frame["count"].astype(object).where(frame.index % 2 == 0, "n/a"))
    for suffix, spoilt in ((".xlsx", bad), (".csv", bad.astype({"count": "str"}))):
        source = save(spoilt, folder / f"bad{suffix}")
        contenders = {
            "clean": _run(save(frame, folder / f"clean{suffix}")),
            "titles, subtotals, decimal commas": _run(folder / f"untidy{suffix}"),
            "100,000 bad cells, refused": _run(source, exit_code=3),
            "100,000 bad cells, skipped": _run(source, *TYPED, "--bad-rows", "skip"),
        }
        in_turn(f"200,000 rows, {suffix} to workbook", contenders)


def hostile(folder):
    contenders = {}
    for cell in ("XFD5000", "XFD1048576"):
        with xlsxwriter.Workbook(folder / f"{cell}.xlsx") as book:
            sheet = book.add_worksheet("Data")
            sheet.write_row("A1", ["segment", "exposure", "count"])
            sheet.write_row("A2", ["A", 10, 1])
            sheet.write(cell, "stray")
        contenders[f"a value at {cell}"] = _run(folder / f"{cell}.xlsx", exit_code=3)
    with (
        zipfile.ZipFile(folder / "XFD5000.xlsx") as small,
        zipfile.ZipFile(folder / "bomb.xlsx", "w", zipfile.ZIP_DEFLATED) as bomb,
    ):
        for part in small.namelist():
            with bomb.open(part, "w", force_zip64=True) as stream:
                stream.write(small.read(part))
                for _ in range(3 * 2**10 if part.endswith("sheet1.xml") else 0):
                    stream.write(b" " * 2**20)
    contenders["unzips to 3 GB"] = _run(folder / "bomb.xlsx", exit_code=3)
    in_turn("Refusals past a limit", contenders, 1)


def batch(folder):
    books = [save(portfolio(200, 20, seed), folder / f"book{seed}.xlsx") for seed in range(100)]
    contenders = {
        "100 commands": lambda: Timing(sum(_run(book)().seconds for book in books)),
        "one command": process(BAYESBATCH, "run", *books, *TYPED),
        "one command, --jobs 2": process(BAYESBATCH, "run", *books, *TYPED, "--jobs", 2),
    }
    in_turn("100 small workbooks", contenders, 1, warm_up=False)


def backtest(folder):
    source = save(portfolio(200_000, 20_000), folder / "in.xlsx")
    for name, flags in (("a typed prior", TYPED), ("fit", POISSON)):
        contenders = {
            "run": _run(source, *flags),
            "backtest": process(BAYESBATCH, "backtest", source, *flags, "--holdout", 3),
        }
        in_turn(f"A backtest of 3 periods with {name}: 200,000 rows, 20,000 segments", contenders, 3)


def streaming(folder):
    parts = (pa.table(portfolio(5_000_000, 100_000, seed)).replace_schema_metadata() for seed in range(20))
    first = next(parts)
    with pyarrow.csv.CSVWriter(
        folder / "in.csv", first.schema, write_options=pyarrow.csv.WriteOptions(quoting_style="none")
    ) as file:
        for part in (first, *parts):
            file.write(part)
    contenders = {"bayesbatch": _run(folder / "in.csv", *TYPED, "-o", folder / "out.csv")}
    in_turn("CSV to CSV: 100,000,000 shuffled rows, 100,000 segments, 10 periods", contenders, 1, warm_up=False)


if __name__ == "__main__":
    main([untidy, hostile, batch, backtest, streaming])
