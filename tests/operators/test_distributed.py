import subprocess
import sys

import pytest
import support


@pytest.mark.slow
def test_two_processes_agree_with_one(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    # torch's own rules break ties in the order of a set, and the ranks must agree.
    monkeypatch.setenv("PYTHONHASHSEED", "0")
    worker = [sys.executable, "-m", "operators.distributed_worker"]
    ranks = [
        subprocess.Popen([*worker, rank, tmp_path / "store"], cwd=support.TESTS) for rank in "01"
    ]
    try:
        assert [rank.wait(timeout=600) for rank in ranks] == [0, 0]
    finally:
        for rank in ranks:
            rank.kill()
