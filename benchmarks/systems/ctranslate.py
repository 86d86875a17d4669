"""Loading CTranslate2. The setting names its matrix library, and how it uses the cores."""

import os

import ctranslate2
from turns import TASK

library, parallelism = TASK["setting"].split()
WORKERS = TASK["threads"] if parallelism == "workers" else 1


def load(folder: str) -> ctranslate2.Translator:
    for variable in ("CT2_USE_MKL", "CT2_USE_EXPERIMENTAL_PACKED_GEMM"):
        os.environ[variable] = str(int(library == "mkl"))
    return ctranslate2.Translator(
        folder,
        compute_type={"fp32": "float32", "int8": "int8"}[TASK["precision"]],
        inter_threads=WORKERS,
        intra_threads=TASK["threads"] // WORKERS,
    )
