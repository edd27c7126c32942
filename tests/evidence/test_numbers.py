import pytest

from pipeline_guardian.evidence.numbers import whole_reading


@pytest.mark.parametrize("text", ["1.227E+03", "1,227E+03", "1.227e3", "1.227", "1,227"])
def test_a_count_means_the_same_with_an_exponent(text):
    assert whole_reading(text) == 1227
