import math

import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from captioner.decoding.top import top_scores


@settings(max_examples=60)
@given(st.integers(6, 4000), st.integers(1, 6), st.sampled_from([0, 0.5, 0.999]), st.sampled_from([0, 1, 6]))
def test_the_best_scores_are_those_of_a_full_sort(size, count, banned, decimals):
    torch.manual_seed(size)
    scores = torch.randn(2, 3, size).round(decimals=decimals).masked_fill_(torch.rand(size) < banned, -math.inf)
    scores[0, 0, -1] = 9  # past the table, for most sizes
    scores[0, 1, :: max(1, size // 16)] = 9  # all in one column
    values, places = top_scores(scores, count)
    assert values.equal(scores.sort(descending=True).values[..., :count])
    assert values.equal(scores.gather(2, places))
    assert all(len(set(row)) == count for row in places.flatten(0, 1).tolist())
