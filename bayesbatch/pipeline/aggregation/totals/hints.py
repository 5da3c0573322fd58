"""Labels that suggest a total without being, or ending in, the word Total."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayesbatch.core.arrays import Bools
from bayesbatch.core.labels import Labels, as_numpy, identity
from bayesbatch.core.table import Batch, Roles

_WORD = r"[^\pL\pN]*(all|sum|summe|overall|gesamt\w*|(grand|sub|sous)?[ -]?total[es]?|totaal)"
HINT = rf"(?i)^{_WORD}\b"
"""A label that starts like a total's. It may well be a name, such as `All risks` or `Total loss`."""
GENERAL = rf"(?i)^{_WORD}( g[eé]n[eé]rale?| geral)?( ?\(.*\))?[^\pL\pN]*$"
"""A label that names nothing in particular, such as `All`, `Total*` or `Total général`."""
_BEFORE_NAME = rf"{HINT}[ :\-–]*((for|of) )?"


def has_firm_hint(rows: Batch, above: Batch, roles: Roles) -> Bools:
    """Of rows with a hint in a key, those that show a second sign of being totals.

    The key is general, or names the row above, as `Total North` does; or the row lacks the period that that one has.
    """
    keys_above = [_comparable(above.labels[index]) for index in roles.keys]
    signs = []
    for keys in (rows.labels[index] for index in roles.keys):
        named = _comparable(Labels(keys.codes, pc.replace_substring_regex(keys.values, _BEFORE_NAME, "")))
        signs.append(keys.matching(GENERAL))
        signs += [keys.matching(HINT) & as_numpy(pc.equal(named, key)) for key in keys_above]
    if roles.period is not None:
        period = rows.labels[roles.period]
        signs.append((period.blank() | period.matching(HINT)) & ~above.labels[roles.period].blank())
    firm: Bools = np.logical_or.reduce(signs)
    return firm


def _comparable(keys: Labels) -> pa.Array:
    """Each row's key, whatever its letter case."""
    return identity(keys.values, match_case=False).take(keys.codes)
