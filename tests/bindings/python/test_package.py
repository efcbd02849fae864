"""The manual's snippets, the type stubs and the import."""

import ast
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import polyrope as pr
import pytest
from manual import ROOT, blocks

PACKAGE = Path(pr.__file__).parent
OF_MODELS = blocks("docs/python.md", "python", "Models")  # test_vlm.py runs them
SNIPPETS = [snippet for snippet in blocks("docs/python.md", "python") if snippet not in OF_MODELS]
WITHOUT_TORCH = [snippet for snippet in SNIPPETS if "import torch" not in snippet]


def script_of(snippets, folder):
    (folder / "manual.py").write_text("".join(snippets))
    return folder / "manual.py"


def python(folder, *arguments):
    return subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True, check=False)


def test_the_manual_runs(tmp_path):
    assert len(runpy.run_path(script_of(WITHOUT_TORCH, tmp_path))["cache"]) == 5


def test_the_manual_runs_a_model(tmp_path, monkeypatch):
    pytest.importorskip("transformers", reason="transformers is a large download: install it to run this")
    monkeypatch.chdir(ROOT)
    assert runpy.run_path(script_of(SNIPPETS, tmp_path))["tokens"].shape == (1, 11)


def test_the_stubs_accept_the_manual_and_catch_a_mistake(tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "polyrope")
    (tmp_path / "mypy.ini").write_text(
        "[mypy]\n[mypy-torch.*,transformers.*]\nignore_missing_imports=1\nfollow_imports=skip"
    )
    script = script_of([*WITHOUT_TORCH, "pr.attend(cpu, q, k, v, prompt)\n"], tmp_path)
    (tmp_path / "models.py").write_text("".join([*OF_MODELS, 'model.generate("Hi", max_token=1)\n']))
    report = python(tmp_path, "-m", "mypy", "--disallow-untyped-defs", "polyrope", script, "models.py").stdout
    assert 'Unexpected keyword argument "max_token"' in report
    assert 'Argument 5 to "attend" has incompatible type' in report
    assert "Found 2 errors" in report, report


def test_the_stubs_list_what_the_module_has():
    stubs = ast.parse((PACKAGE / "_core.pyi").read_text())
    definitions = {node.name: node for node in stubs.body if isinstance(node, ast.ClassDef | ast.FunctionDef)}
    assert set(definitions) == public(vars(pr._core))
    for name, node in definitions.items():
        if isinstance(node, ast.ClassDef) and not node.bases:
            assert public(getattr(member, "name", "_") for member in node.body) == public(vars(getattr(pr, name)))


def public(names):
    return {name for name in names if not name.startswith("_")}


def test_a_missing_library_is_named_with_its_remedy(tmp_path):
    module = next(shutil.copytree(PACKAGE, tmp_path / "polyrope").glob("_core*.so"))
    module.write_bytes(module.read_bytes().replace(b"libdnnl.so", b"libgone.so"))
    message = python(tmp_path, "-c", "import polyrope").stderr
    assert "polyrope cannot load its compiled module: libgone.so" in message
    assert "apt-get install libdnnl2" in message
