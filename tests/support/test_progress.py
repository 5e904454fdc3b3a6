"""A progress bar shows where someone is watching, and stays out of logs."""

import importlib

from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_notebook

from lipsim._support.resources import progress_bar

SHOWN = """
from lipsim._support.resources import progress_bar
print(not progress_bar(1, "Work", "jobs", None).disable)
"""


def test_a_program_that_only_imports_the_notebooks_kernel_gets_no_bar(capsys):
    importlib.import_module("ipykernel")  # As any program does that runs notebooks.
    assert progress_bar(1, "Work", "jobs", None).disable


def test_a_notebook_gets_a_bar():
    book = NotebookClient(new_notebook(cells=[new_code_cell(SHOWN)])).execute()
    assert book.cells[0].outputs[0].text == "True\n"
