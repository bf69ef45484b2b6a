"""The families of operators beside ATen, on the shapes of real models."""

import re
from collections.abc import Iterator
from statistics import geometric_mean

from benchmarks.summary.jobs import Results

DTYPES = ("float32", "bfloat16")

# A row's suite, and how the names of its cases start. DTYPE stands for the column's.
FAMILIES = {
    "GEMM, 256³ to 2048³": ("products", r"addmm DTYPE \d{3,}x"),
    "GEMV and GEMM of up to 64 rows": ("products", r"addmm DTYPE \d\d?x"),
    "`bmm` of 4,000 matrices, sides 2 to 32": ("products", r"bmm \d+ of \w+$"),
    "Packed linear, 1 to 4 rows": ("packed", "DTYPE [14]x"),
    "Packed linear, 8 to 64 rows": ("packed", r"DTYPE (8|\d\d)x"),
    "Packed linear, 128 to 2,048 rows": ("packed", r"DTYPE \d{3,}x"),
    "int8 linear, 1 to 256 rows": ("quantized", "int8 "),
    "int4 linear, 1 to 256 rows": ("quantized", "int4 "),
    "Convolution, ResNet-50's layers": ("convolution", "DTYPE ResNet-50 forward, batch 1,"),
    "Convolution backward, the same": ("convolution", "DTYPE ResNet-50 backward, batch 1,"),
    "Depthwise convolution": ("convolution", "DTYPE depthwise forward, batch 1,"),
    "Attention, 16 to 2,048 tokens": ("attention", r"attention (DTYPE )?\d(?!.*in each head)"),
    "Attention backward, the same": ("attention", "attention backward"),
    "Attention, one query, 64 to 4,096 keys": ("attention", "one query"),
    "Softmax and norms": ("rows", r"rows, DTYPE: \w*(softmax|norm)"),
    "`sum` and `mean`": ("rows", "sums, DTYPE"),
    "`gelu` and `silu`": ("rows", "rows, DTYPE: (gelu|silu)"),
    "Transcendentals, 65,536 elements": ("elementwise", r"(?!lerp|fmod|rem)\w+ DTYPE, in cache"),
}


def pattern(start: str) -> str:
    return start.replace("DTYPE", f"({'|'.join(DTYPES)})")


def lines(results: Results) -> Iterator[list[str]]:
    for title, (suite, start) in FAMILIES.items():
        rows = [row for row in results[suite] if re.match(pattern(start), row.name)]
        cells = [title]
        for is_narrow in (False, True):
            ratios = [row.ratios[0] for row in rows if ("bfloat16" in row.name) == is_narrow]
            cells += [f"{f(ratios):.2f}" if ratios else "" for f in (geometric_mean, min)]
        yield cells
