"""`int8.to_integers` as a compiled loop, which gives the same numbers."""

from typing import Any

import numpy as np

from aiayn.kernels.vectors import compiled


@compiled()
def round_rows(x: Any, least: Any, largest: Any, offset: Any, integers: Any, scales: Any) -> None:
    for row in range(len(x)):
        # Without their signs, floats have the order of their bits, whose maximum vectorises.
        bits, top = x[row].view(np.int32), np.int32(0)
        for column in range(len(bits)):
            top = max(top, np.int32(bits[column] & 0x7FFFFFFF))
        scales[row, 0] = scale = max(np.int32(top).view(np.float32), least) / largest
        for column in range(len(bits)):
            integers[row, column] = np.int32(x[row, column] / scale + offset)
