import differential
import pytest
import support


@pytest.mark.parametrize("seed", [9799, 25884, 915776], ids=["batch_norm", "convolution", "cat"])
def test_strides_that_sizes_of_1_leave_open(seed):
    assert differential.run([seed]) == (1, [])


@pytest.mark.parametrize("part", range(10))
def test_generated_calls(device, part):
    seeds = range(part * 2000, (part + 1) * 2000, support.target.thin)
    results, failures = differential.run(seeds)
    assert not failures, "\n".join(failures[:5])
    assert len(seeds) / 3 < results < len(seeds)
