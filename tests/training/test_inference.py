import pytest
import torch

from detoxy.models.device import choose_device
from detoxy.models.examples import Examples
from detoxy.training.inference import infer_in_parts


def test_outputs_keep_their_order_and_a_kill_costs_one_part(tmp_path):
    readable, device = range(70), choose_device("fp32", 0)
    examples = Examples(
        [100 - index for index in range(100)], lambda index: torch.tensor(readable[readable.index(index)])
    )
    with pytest.raises(ValueError, match="not in range"):
        infer_in_parts(torch.stack, examples, device, tmp_path)
    readable = range(64, 100)
    assert infer_in_parts(torch.stack, examples, device, tmp_path).tolist() == list(range(100))
