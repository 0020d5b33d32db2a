"""The slow imports, done once by the process from which local workers are forked."""

import gc
from importlib import import_module

gc.disable()
try:
    for name in ("distributed", "optuna", "terracal.campaign.work"):
        import_module(name)
    import_module("terracal.serving.members").skops_io()
finally:
    gc.freeze()  # so that workers share these pages, and do not scan them
    gc.enable()
