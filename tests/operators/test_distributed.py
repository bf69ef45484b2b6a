import subprocess
import sys
from pathlib import Path


def test_two_processes_agree_with_one(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    # torch's own rules break ties in the order of a set, and the ranks must agree.
    monkeypatch.setenv("PYTHONHASHSEED", "0")
    worker = Path(__file__).with_name("distributed_worker.py")
    ranks = [subprocess.Popen([sys.executable, worker, rank, tmp_path / "store"]) for rank in "01"]
    try:
        assert [rank.wait(timeout=600) for rank in ranks] == [0, 0]
    finally:
        for rank in ranks:
            rank.kill()
