"""Which literals are taken for credentials."""

import pytest

from pipeline_guardian.evidence.objects.exposed_secrets import may_be_a_credential


@pytest.mark.parametrize(
    ("literal", "is_hidden"),
    [
        ("'A7K2M9XW4PL83NV61TTRB50'", True),
        ("'Xk3-9fQ_zL7pWm2Rt8-Yb4Nc'", True),
        ("'9f86d081884c4d659a2feaa0c55ad015'", True),
        ("'YYYY-MM-DD\"T\"HH24:MI:SS.FF3'", False),
        ("'NorthAmericaWholesale'", False),
        ("'2026-03-11T09:30:00Z'", False),
    ],
)
def test_a_script_leaves_out_a_literal_that_is_shaped_like_a_token(literal, is_hidden):
    assert may_be_a_credential(literal, "region") is is_hidden
