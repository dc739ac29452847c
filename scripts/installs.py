"""The other installs that the deployment benchmark compares. Each is made once, and kept in its folder."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from jeva.files import atomic_path

ROOT = Path(__file__).parents[1]
RELEASE = "811af5f"
# Its ONNX back end needs an older transformers than jeva does.
SENTENCE_TRANSFORMERS = ["torch==2.13.0", "transformers==4.57.*", "sentence-transformers[onnx]<6"]


def _pip_install(folder: Path, *arguments: str | Path) -> Path:
    python = folder / "bin/python"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    subprocess.run([sys.executable, "-m", "pip", "--python", python, "install", "-q", *arguments], check=True)
    return python


def without_torch(folder: Path) -> Path:
    """As the Dockerfile makes it, with this checkout's code. Returns its Python."""
    _pip_install(folder, "-r", ROOT / "requirements-runtime.txt")
    return _pip_install(folder, "--no-deps", "--force-reinstall", ROOT)


def sentence_transformers(folder: Path) -> Path:
    return _pip_install(folder, "--no-compile", *SENTENCE_TRANSFORMERS)


def release(folder: Path) -> Path:
    """The first release's source and the FastAPI that it serves with, for PYTHONPATH."""
    if not folder.exists():
        with atomic_path(folder) as scratch:
            scratch.mkdir()
            archive = subprocess.check_output(["git", "archive", RELEASE, "jeva"], cwd=ROOT)
            subprocess.run(["tar", "-x"], input=archive, cwd=scratch, check=True)
            install = [sys.executable, "-m", "pip", "install", "-q", "--target", scratch, "fastapi>=0.115"]
            subprocess.run(install, check=True)
    return folder


def export_for_release(export: Path, folder: Path) -> Path:
    """A copy without the settings that came later."""
    shutil.copytree(export, folder, dirs_exist_ok=True)
    manifest = json.loads((folder / "jeva.json").read_text())
    manifest["model"].pop("architecture", None)
    manifest["model"]["templates"].pop("noul_criteria", None)
    (folder / "jeva.json").write_text(json.dumps(manifest))
    return folder


def size_on_disk(folder: Path) -> int:
    return 1024 * int(subprocess.check_output(["du", "-sk", folder]).split()[0])
