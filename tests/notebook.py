"""Runs a guide's blocks as the cells of a Jupyter notebook, and prints the notebook with its outputs."""

import os
import re
import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient

blocks = re.findall(r"```(python|sh)\n(.*?)```", Path(sys.argv[1]).read_text(), re.DOTALL)
cells = [nbformat.v4.new_code_cell(code if kind == "python" else f"%%sh -e\n{code}") for kind, code in blocks]
notebook = nbformat.v4.new_notebook(cells=cells)
os.environ["IPYTHONDIR"] = os.environ["JUPYTER_RUNTIME_DIR"] = os.path.abspath("jupyter")
NotebookClient(notebook, timeout=300).execute()
print(nbformat.writes(notebook))
