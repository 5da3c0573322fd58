"""Names that have moved to `experience`."""

from bayesbatch.core.experience import Periods, segment_name

__all__ = ["Periods", "segment_name"]
