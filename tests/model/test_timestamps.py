"""The forms in which a time is printed."""

import pytest

from pipeline_guardian.model.times import iso
from pipeline_guardian.model.timestamps import parse_time


@pytest.mark.parametrize(
    "text",
    [
        "2026-03-13 02:00:00.000 -0700",
        "2026-03-13 02:00:00.123456789 -07:00",
        "2026-03-13 09:00:00.000 Z",
        "2026-03-13 09:00:00+00",
        "Fri, 13 Mar 2026 02:00:00 -0700",
        "13-Mar-2026 09:00:00",
        "Mar 13, 2026, 2:00:00 AM PDT",
        "3/13/26 9:00 AM",
        "13.03.2026 09:00",
        "2026/03/13 09:00",
        "2026-03-13 9:00:00 UTC",
        "2026-03-13 10:00:00 Europe/Berlin",
        "2026-03-13 05:00:00 America/New_York",
        "2026-03-13T05:00:00-04:00[America/New_York]",
        "1773392400",
        "1773392400000",
        "1773392400.000000000",
        "46094.375",
        "1773392400.000000000 1020",
    ],
)
def test_timestamp_forms(text):
    assert iso(parse_time(text)[0]) == "2026-03-13T09:00:00Z"
