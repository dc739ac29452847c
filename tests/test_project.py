"""The wheel and the scripts."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
PRESETS = ["configs", "data_pipelines", "eval", "train"]


def test_the_wheel_holds_every_module_and_preset_under_jeva_alone(tmp_path):
    for folder in ["jeva", *PRESETS]:
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / file, tmp_path)
    expected = {path.relative_to(tmp_path).as_posix() for path in tmp_path.glob("jeva/**/*.*")}
    for folder in PRESETS:
        expected |= {
            f"jeva/presets/{folder}/{path.name}"
            for path in (ROOT / folder).iterdir()
            if path.suffix in (".yaml", ".json")
        }

    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation"],
        cwd=tmp_path,
        check=True,
        capture_output=True,
    )
    [wheel] = tmp_path.glob("dist/*.whl")
    names = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    assert expected <= names and {name.partition("/")[0] for name in names} == {"jeva"}


def test_the_gpu_check_runs_at_its_tiny_size():
    command = [sys.executable, ROOT / "scripts/gpu_check.py", "--tiny"]
    shown = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    assert "linear_attn gradient" in shown and "tokens/s" in shown


def test_the_slurm_script_requeues_only_a_run_that_stopped_and_saved(tmp_path):
    stand_ins = {
        "scontrol": 'if [ "$1" = show ]; then echo 127.0.0.1; else echo "$@"; fi',
        "srun": 'SLURM_PROCID=3 SLURM_LOCALID=1 "${@:2}"',
        "python": 'echo "rank $RANK of $WORLD_SIZE: ${*: -1}"; exit "$STATUS"',
    }
    for name, body in stand_ins.items():
        (tmp_path / name).write_text(f"#!/usr/bin/env bash\n{body}\n")
        (tmp_path / name).chmod(0o755)
    job = {
        "SLURM_JOB_ID": "7",
        "SLURM_JOB_NODELIST": "n",
        "SLURM_NTASKS": "4",
        "PATH": f"{tmp_path}:{os.environ['PATH']}",
    }
    for status, ending in (("0", ""), ("2", ""), ("143", "requeue 7\n")):
        command = ["bash", ROOT / "train/slurm.sbatch", "a $b; c"]
        done = subprocess.run(command, env=job | {"STATUS": status}, capture_output=True, text=True)
        assert (done.returncode, done.stdout) == (int(status), f"rank 3 of 4: a $b; c\n{ending}")
