"""The slow imports, done once by the process from which local workers are forked."""

import gc
import sys
from importlib import import_module

# skops walks all of scikit-learn, and this module would load PyTorch: 3 s, where it is installed.
_TORCH_ADAPTER = "sklearn.externals.array_api_compat.torch"

gc.disable()
sys.modules[_TORCH_ADAPTER] = None  # type: ignore[assignment]
try:
    for name in ("distributed", "optuna", "skops.io", "terracal.campaign.work"):
        import_module(name)
finally:
    del sys.modules[_TORCH_ADAPTER]
    gc.freeze()  # so that workers share these pages, and do not scan them
    gc.enable()
