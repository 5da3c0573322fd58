"""The product's version, and the version of the result workbook's layout."""

VERSION = "0.2.0"
FORMAT_VERSION = 2
