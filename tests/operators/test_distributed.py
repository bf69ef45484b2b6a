import pytest
import support


@pytest.mark.slow
def test_two_processes_agree_with_one(tmp_path):
    support.two_ranks("operators.distributed_worker", tmp_path / "store")
