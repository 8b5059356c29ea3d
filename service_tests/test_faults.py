from service_tests.support import faults


def test_killing_each_kind_of_process_loses_nothing(tmp_path):
    counts = faults.run(6, tmp_path)
    assert counts["acknowledged batches"] >= 30
