import re

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from mediatable.library.storage.collation import compute_natural_keys, rank_texts


def compute_reference_key(text):
    return re.sub(rb"0*(\d+)", lambda match: b"0%c%s" % (len(match[1]), match[1]), text)


TEXTS = st.text("0019a.é", max_size=12)


@settings(max_examples=300)
@given(
    st.lists(
        st.builds("{}{}".format, st.sampled_from(["", "é" * 9, "a.1" * 9]), TEXTS).map(str.encode),
        min_size=1,
    )
)
def test_rank_equals_count_of_smaller_texts_in_natural_order(texts):
    ranks = rank_texts(compute_natural_keys(np.frombuffer(b"\0".join(texts) + b"\0", np.uint8)))
    keys = list(map(compute_reference_key, texts))
    assert ranks.tolist() == [sum(other_key < key for other_key in keys) for key in keys]
