"""The model shapes that the benchmarks measure."""

SHAPES = {
    "small": {"N": 3, "d_model": 128, "d_ff": 512, "h": 4},
    "base": {"N": 6, "d_model": 512, "d_ff": 2048, "h": 8},
    "big": {"N": 6, "d_model": 1024, "d_ff": 4096, "h": 16},
}
