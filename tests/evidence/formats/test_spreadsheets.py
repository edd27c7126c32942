"""Numbers and totals as a spreadsheet writes them."""

import pytest

from pipeline_guardian import EvidenceError, analyze
from tests.support.builders import ago, seen
from tests.support.samples import FAILED_RUN_CSV


def counts(*cells, header="source_count;target_count"):
    return analyze(f"table_name;{header}\n" + "".join(f"{row}\n" for row in cells), as_of=ago(0))


@pytest.mark.parametrize(
    "written", ["1.250", "1,250", "1\u202f250", "\uff11.250", "1'250", "1.250,00", "1,250.00", "1250.0", "1,25E+03"]
)
def test_a_count_is_whole_however_it_is_grouped(written):
    assert (seen(counts(f"D.S.T;{written};1250")), len(seen(counts(f"D.S.T;{written};1")))) == ([], 1)


def test_a_number_that_could_be_either_is_settled_by_its_neighbours_or_refused():
    totals = "source_total;target_total"
    assert seen(counts("D.S.T;1.250;1250,0", header=totals)) == []
    with pytest.raises(EvidenceError, match=r"1\.250 could be a fraction or thousands"):
        counts("D.S.T;1.250;1250", header=totals)
    with pytest.raises(EvidenceError, match="expected a whole number"):
        counts("D.S.T;1.25;1250")


@pytest.mark.parametrize(
    "row", ["Total,,,,,", "GRAND TOTAL,,,1,,", "Yhteensä,,,,,", "Total,1", ",,,Total,,1", "1 row,,,,,"]
)
def test_a_total_is_no_object(row):
    report = analyze(FAILED_RUN_CSV + row)
    assert ([node["id"] for node in report["nodes"]], report["collector_ingestion"]["partial"]) == (["D.S.T"], False)


def test_sums_are_skipped_and_an_object_may_be_called_total():
    for last in ("Total;12;7", ";12;7"):
        assert seen(counts("D.S.A;10;5", "D.S.B;2;2", last)) == seen(counts("D.S.A;10;5", "D.S.B;2;2")) != []
    assert seen(analyze(FAILED_RUN_CSV.replace("T,D", "TOTAL,D")))[0].startswith("TASK_FAILED TOTAL")
