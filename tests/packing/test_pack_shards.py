import pytest
import support


@pytest.mark.slow
def test_two_ranks_pack_their_shards(tmp_path):
    support.two_ranks("packing.shard_worker", tmp_path)
