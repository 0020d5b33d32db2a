"""The default campaign's assessed RMSE on public sets, beside published figures and tuned PLS.

    python experiments/benchmarks/accuracy.py SPECTRA_FOLDER [SET ...]

The folder has a subfolder a set, as named below, with one CSV file in it.
"""

import sys
from pathlib import Path

import numpy as np

import terracal

FOLDS, TEST_SET = {"column": "fold"}, {"column": "train", "test": 0}
# The best RMSE in the LimeSoDa benchmark, and in the vignettes of the R package resemble.
SETS = {
    "limesoda_sc93": (FOLDS, {"SOC": 1.099, "Clay": 6.405, "pH": 0.1782}),
    "limesoda_sl125": (FOLDS, {"SOM": 0.5181, "Clay": 2.781, "pH": 0.1891}),
    "limesoda_ssp460": (FOLDS, {"SOC": 0.5506, "Clay": 4.797, "pH": 0.3058}),
    "nirsoil": (TEST_SET, {"Ciso": 0.4515, "CEC": 3.423, "Nt": None}),
    "peru_cu_zn": ({}, {"Cu": None, "Zn": None}),
    "soilspec_australia": ({}, {"clay": None, "TotalCarbon": None}),
}

if __name__ == "__main__":
    folder, *names = sys.argv[1:]
    ratios = []
    print(
        "| Set | Target | Default | Tuned PLS | Best published | Ratio |\n|---|---|---|---|---|---|"
    )
    for name in names or SETS:
        assessment, published = SETS[name]
        data = {"path": next(Path(folder, name).glob("*.csv*")), "targets": list(published)}
        campaign = {"data": data, "assessment": assessment}
        default = terracal.run(campaign, progress=False).summary["targets"]
        # The same procedure with PLS alone: transform and components chosen by inner validation.
        alone = campaign | {"models": ["pls"], "ensembles": []}
        pls = terracal.run(alone, progress=False).summary["targets"]
        for target, best in published.items():
            ours, plain = (each[target]["assessment"]["rmse"] for each in (default, pls))
            versus = f"{best} | {ours / best:.3f}" if best else "– | –"
            print(f"| {name} | {target} | {ours:.4g} | {plain:.4g} | {versus} |", flush=True)
            ratios += [ours / best] if best and assessment is FOLDS else []
    if ratios:
        mean = np.exp(np.log(ratios).mean())
        print(f"\nLimeSoDa: geometric mean {mean:.3f}, worst {max(ratios):.3f}")
