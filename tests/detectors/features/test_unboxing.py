import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from detectors.features.unboxing import unboxed


@settings(derandomize=True, deadline=None)
@given(st.lists(st.none() | st.floats()))
def test_it_gives_numpys_bits(numbers):
    assert unboxed(numbers).tobytes() == np.array(numbers, np.float64).tobytes()


@pytest.mark.parametrize("count", [0, 15, 16, 65_535, 65_536])
def test_lists_of_every_header_length(count):
    numbers = [float(index) if index % 3 else None for index in range(count)]
    np.testing.assert_array_equal(unboxed(numbers), np.array(numbers, np.float64))


@pytest.mark.parametrize("item", [1, True, "1.5", [1.5]])
def test_anything_else_is_refused(item):
    with pytest.raises(TypeError, match="neither a float nor None"):
        unboxed([1.5, item, None])
