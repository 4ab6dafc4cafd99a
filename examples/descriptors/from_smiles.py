"""Makes a table of descriptors from SMILES.

Usage: python from_smiles.py LIGANDS.csv NAME_COLUMN SMILES_COLUMN > descriptors.csv
Name the first column of the result as the parameter, if it is not so already.
"""

import csv
import sys

from rdkit import Chem
from rdkit.Chem import Descriptors

# Size, shape, polarity and flexibility. Steric or electronic values from DFT serve better, if you have them.
NAMES = [
    "MolWt",
    "MolLogP",
    "TPSA",
    "NumRotatableBonds",
    "NumAromaticRings",
    "NumAliphaticRings",
    "FractionCSP3",
    "Kappa3",
    "NumHeteroatoms",
]


def main(path: str, name_column: str, smiles_column: str) -> None:
    writer = csv.writer(sys.stdout)
    writer.writerow([name_column, *NAMES])
    with open(path, newline="", encoding="utf-8-sig") as file:
        for row in csv.DictReader(file):
            molecule = Chem.MolFromSmiles(row[smiles_column])
            if molecule is None:
                sys.exit(f"{row[name_column]}: RDKit cannot read its SMILES")
            writer.writerow([row[name_column], *(round(getattr(Descriptors, name)(molecule), 4) for name in NAMES)])


if __name__ == "__main__":
    main(*sys.argv[1:])
