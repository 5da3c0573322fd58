"""Bayesian updating and credibility, from a spreadsheet to a spreadsheet.

>>> result = bayesbatch.run("portfolio.xlsx")
>>> result.results[["estimate", "lower", "upper"]]
"""

from importlib import import_module
from typing import TYPE_CHECKING

from bayesbatch.api.request import Outputs, Request
from bayesbatch.core.issues import FileError, InputError, Issue, UsageError, bad_usage
from bayesbatch.core.settings import SETTINGS
from bayesbatch.core.version import VERSION

if TYPE_CHECKING:
    from bayesbatch.api.catalogue import describe_families, template
    from bayesbatch.api.job import backtest, carry_out, run
    from bayesbatch.api.result import Result
    from bayesbatch.api.review import explain, verify

__version__ = VERSION
__all__ = [
    "SETTINGS",
    "FileError",
    "InputError",
    "Issue",
    "Outputs",
    "Request",
    "Result",
    "UsageError",
    "backtest",
    "bad_usage",
    "carry_out",
    "describe_families",
    "explain",
    "run",
    "template",
    "verify",
]

# Most of these need pandas, which `bayesbatch --help` should not wait for.
_LATER = {
    "catalogue": ("describe_families", "template"),
    "job": ("backtest", "carry_out", "run"),
    "result": ("Result",),
    "review": ("explain", "verify"),
}


def __getattr__(name: str) -> object:
    for module, names in _LATER.items():
        if name in names:
            return getattr(import_module(f"bayesbatch.api.{module}"), name)
    raise AttributeError(f"module 'bayesbatch' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
