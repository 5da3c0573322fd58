import numpy as np
import pyarrow as pa
import pytest

from bayesbatch.core.labels import TEXT
from bayesbatch.readers import vocabulary
from bayesbatch.readers.cells import Cells


@pytest.mark.parametrize("longest", [3, 8, 9, 20, 40])
def test_every_block_reads_back_as_it_was_written(longest, monkeypatch):
    """Keys share long beginnings, differ only in length or in a last byte, and some first come late."""
    monkeypatch.setattr(vocabulary, "_LEAST_HASHED", 1)
    random = np.random.default_rng(longest)
    stems = ["x" * random.integers(longest - 2) for _ in range(600)]
    keys = [stem + "".join(random.choice(["a", "b", "é", "\0a"], random.integers(3))) for stem in stems]
    known = vocabulary.Vocabulary()
    for available in (5, 5, 300, 300, 600, 600):
        written = [keys[at] for at in random.integers(available, size=3000)]
        text = pa.array(["unused", *written], TEXT)[1:]
        labels = known.labels(Cells(len(text), text=text))
        assert labels.series().tolist() == [key.strip("\0") for key in written]
