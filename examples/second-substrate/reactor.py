"""Stands in for a flow reactor: python3 reactor.py SUBSTRATE SETTINGS. Its kinetics are made up."""

import json
import math
import sys

# The rate constant per minute at 80 °C and 1 mol%, by substrate and ligand.
RATES = {
    "bromide": {"PPh3": 0.004, "dppf": 0.008, "SPhos": 0.03, "XPhos": 0.04},
    "chloride": {"dppf": 0.0005, "SPhos": 0.008, "XPhos": 0.012, "RuPhos": 0.006},
}
# The product decays, and heat speeds that up more than the coupling.
DECAY = 0.002
COUPLING_DOUBLES_C = 14
DECAY_DOUBLES_C = 8

substrate, settings = sys.argv[1], json.loads(sys.argv[2])
heat = settings["temperature_C"] - 80
minutes = settings["residence_min"]
coupling = RATES[substrate][settings["ligand"]] * settings["catalyst_mol_pct"] * 2 ** (heat / COUPLING_DOUBLES_C)
decay = DECAY * 2 ** (heat / DECAY_DOUBLES_C)
share = -math.expm1(-coupling * minutes) * math.exp(-decay * minutes)
print(json.dumps({"yield_pct": round(100 * share, 1)}))
