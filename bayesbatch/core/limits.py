"""The stated limits. Past one, a run is refused before the work that would fail."""

SHEET_CELLS = 40_000_000
"""Cells in the rectangle that a sheet's values span, all of which are held in memory."""
UNZIPPED_BYTES = 2**30
"""The size of a workbook once unzipped."""
SHARED_TEXT_BYTES = 2**28
"""The size of a workbook's table of distinct texts, which takes several times as much memory."""
SHEET_ROWS = 1_048_575
"""Rows under the header of one sheet of a result."""
DESCRIBED_ROWS, DESCRIBED_VALUES = 1_048_576, 5_000
"""Past this many rows, or distinct values in it, a column that the run does not use is not tested for totals."""
HEADER_ROWS = 200
"""How far down a sheet or a file the header is looked for."""
HEADER_CHARACTERS = 2_000
"""The length of the header of a column in use."""
LINE_BYTES = 2**24
"""The length of one line of a text file."""
LARGEST_NUMBER = 1e100
"""The size of one value, kept far enough from overflow that products and squares of sums are safe."""
