"""Labels that suggest a total without being, or ending in, the word Total."""

import numpy as np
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
    signs = [rows.labels[index].matching(GENERAL) for index in roles.keys]
    signs += [_names(rows.labels[index], above.labels[other]) for index in roles.keys for other in roles.keys]
    if roles.period is not None:
        period = rows.labels[roles.period]
        signs.append((period.blank() | period.matching(HINT)) & ~above.labels[roles.period].blank())
    firm: Bools = np.logical_or.reduce([np.zeros(len(rows), bool), *signs])
    return firm


def _names(keys: Labels, others: Labels) -> Bools:
    """The keys that are a hint followed by the other key."""
    named = identity(pc.replace_substring_regex(keys.values.take(keys.codes), _BEFORE_NAME, ""), match_case=False)
    return keys.matching(HINT) & as_numpy(pc.equal(named, identity(others.values.take(others.codes), match_case=False)))
