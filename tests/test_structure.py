"""The import graph: layered, acyclic, and free of torch where that is promised."""

import ast
import graphlib
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ske import resources
from ske.inference.backends import has_gpu

# A package or root module imports only those before it.
LAYERS = (
    "errors", "arguments", "progress", "resources", "config", "data", "text", "storage", "formats",
    "voting", "metrics", "calibration", "rules", "web", "evaluation", "tuning", "labelling",
    "decoding", "models", "inference", "training", "workspace", "pipeline", "__init__", "server",
    "cli", "__main__",
)  # fmt: skip
TORCH_LAYERS = {"models", "inference", "training", "pipeline"}
TORCH_LIBRARIES = {"torch", "torchcrf", "transformers"}


def read_import_graph(package_directory):
    """Map each module to what it imports anywhere, also in functions and for type checking."""
    paths = {}
    for path in package_directory.rglob("*.py"):
        parts = path.relative_to(package_directory).with_suffix("").parts
        paths[".".join(["ske", *parts]).removesuffix(".__init__")] = path
    graph = {module: set() for module in paths}
    for module, path in paths.items():
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                graph[module].update(alias.name for alias in node.names if alias.name != "ske")
            elif isinstance(node, ast.Attribute) and ast.unparse(node.value) == "ske":
                if node.attr != "__version__":  # any other attribute is a lazy import
                    graph[module].add("ske")
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{module} has a relative import"
                for alias in node.names:
                    submodule = f"{node.module}.{alias.name}"
                    if submodule != "ske.__version__":
                        graph[module].add(submodule if submodule in paths else node.module)
    return graph


def get_layer(module):
    return "__init__" if module == "ske" else module.split(".")[1]


def find_violations(graph):
    """A cycle between packages always has an import against the order of LAYERS."""
    violations = []
    for module, imports in graph.items():
        layer = get_layer(module)
        for imported in imports:
            if imported in graph and LAYERS.index(get_layer(imported)) > LAYERS.index(layer):
                violations.append(f"order: {module} imports {imported}")
            library = get_layer(imported) if imported in graph else imported.split(".")[0]
            if layer not in TORCH_LAYERS and library in TORCH_LIBRARIES | {"models", "training"}:
                violations.append(f"torch: {module} imports {imported}")
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        violations.append(f"cycle: {' <- '.join(error.args[1])}")
    return violations


def test_import_graph_has_no_violations():
    assert find_violations(read_import_graph(resources.PACKAGE_DIRECTORY)) == []


@pytest.mark.parametrize(
    ("path", "statement", "expected"),
    [
        ("workspace/dataset.py", "from ske.workspace import plan", "cycle: "),
        ("inference/backends.py", "import ske.training.jobs", "order: ske.inference.backends"),
        ("errors.py", "from ske.resources import SAMPLE_DIRECTORY", "order: ske.errors"),
        ("decoding/viterbi.py", "from torch import nn", "torch: ske.decoding.viterbi"),
        ("workspace/plan.py", "import ske.models.device", "torch: ske.workspace.plan"),
    ],
    ids=["module-cycle", "package-cycle", "order", "torch", "indirect-torch"],
)
def test_planted_violation_is_detected(path, statement, expected):
    shutil.copytree(resources.PACKAGE_DIRECTORY, "copy")
    with Path("copy", path).open("a", encoding="utf-8") as file:
        file.write(f"\ndef import_lazily():\n    {statement}\n")
    violations = find_violations(read_import_graph(Path("copy")))
    assert any(violation.startswith(expected) for violation in violations)


@pytest.mark.parametrize(
    "command",
    [
        "--help",
        "vote",
        "tune",
        "report",
        "rules score",
        "vote data/dev.json",
        "rules apply data/dev.json",
        "eval data/test.json submissions/test.zip",
        "run --recipe toy --run run",
        pytest.param(
            "extract run data/dev.json", marks=pytest.mark.skipif(has_gpu(), reason="GPU")
        ),
    ],
)
def test_commands_that_need_no_torch_do_not_import_it(project, command):
    arguments = [sys.executable, "-X", "importtime", "-m", "ske", *command.split()]
    log = subprocess.run(arguments, capture_output=True, text=True, check=True).stderr
    imported = {line.split("|")[-1].strip() for line in log.splitlines()}
    assert "click" in imported
    assert "torch" not in imported
