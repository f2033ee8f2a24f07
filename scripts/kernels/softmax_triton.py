"""The softmax of each row of a matrix, in Triton."""

import torch
import triton
import triton.language as tl


@triton.jit  # type: ignore[untyped-decorator]
def softmax_rows(out: tl.tensor, logits: tl.tensor, columns: int, width: tl.constexpr) -> None:
    column = tl.arange(0, width)
    at = tl.program_id(0).to(tl.int64) * columns + column
    row = tl.load(logits + at, mask=column < columns, other=-1e30).to(tl.float32)
    powers = tl.exp(row - tl.max(row, axis=0))
    tl.store(out + at, powers / tl.sum(powers, axis=0), mask=column < columns)


def softmax(out: torch.Tensor, logits: torch.Tensor) -> None:
    rows, columns = logits.shape
    softmax_rows[(rows,)](out, logits, columns, triton.next_power_of_2(columns), num_warps=8)
