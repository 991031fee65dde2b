"""Operations that `triton.language` lacks, or has with too little range."""

import triton
import triton.language as tl


@triton.jit
def sqrt(x: tl.tensor) -> tl.tensor:
    return tl.sqrt(x)
