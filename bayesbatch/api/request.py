"""What a caller asks for, before anything has been read."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from bayesbatch.core.settings import Medium

if TYPE_CHECKING:
    from bayesbatch.readers.formats.arrow import ArrowStream


def _ignore_progress(_stage: str, _share: float) -> None:
    pass


@dataclass(frozen=True)
class Request:
    """The inputs of one job, which are read as one table, and the settings given directly."""

    inputs: Sequence[Path | ArrowStream]
    settings: Mapping[str, object] = field(default_factory=dict)
    config: Path | None = None
    """A TOML file of further settings."""
    medium: Medium = "keyword"
    """How `settings` were given, so that messages can speak of flags or of keywords."""
    folder: Path = Path()
    """What paths in `settings` are relative to."""
    progress: Callable[[str, float], None] = _ignore_progress
    """Told the stage that the job is in, and roughly the share of it that is done."""


@dataclass(frozen=True)
class Outputs:
    """The files that a job writes, besides the page that its `report` setting names."""

    paths: Sequence[Path] = ()
    force: bool = False
    """Whether to replace files that are not results, or that someone has added to."""
    report_prefix: str = ""
    """Put before the report's name, so that jobs which share the setting do not share the file."""
