"""What leaves the repository: the wheel, the lock file and the compose file."""

import os
import re
import shutil
import subprocess
from pathlib import Path
from zipfile import ZipFile

import pytest
import yaml

from givens.settings import Settings

ROOT = Path(__file__).parents[1]
SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]


def test_the_wheel_holds_every_template_prompt_and_migration(tmp_path):
    uv = os.environ.get("UV") or shutil.which("uv") or pytest.skip("needs uv")
    subprocess.run([uv, "build", "--quiet", "--wheel", "--out-dir", tmp_path, ROOT], check=True)
    homes = {"app/givens": "givens", "prompts": "givens/prompts", "migrations": "givens/migrations"}
    expected = {
        f"{inside}/{path.relative_to(ROOT / folder).as_posix()}"
        for folder, inside in homes.items()
        for path in (ROOT / folder).rglob("[!.]*")
        if path.is_file() and path.suffix != ".pyc"
    }
    with ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert expected - set(wheel.namelist()) == set()


def test_the_lock_file_names_only_pypi():
    hosts = set(re.findall(r'"\w+://([^/"]*)', (ROOT / "uv.lock").read_text()))
    assert hosts == {"pypi.org", "files.pythonhosted.org"}


def test_compose_publishes_on_loopback_only():
    addresses = {port.rsplit(":", 2)[0] for service in SERVICES.values() for port in service.get("ports", ())}
    assert addresses == {"127.0.0.1"}


def test_compose_names_real_settings_and_real_folders():
    names = {name.removeprefix("GIVENS_").lower() for name in SERVICES["proxy"]["environment"] if name != "PGPASSWORD"}
    assert names <= set(Settings.model_fields)
    sources = [volume.split(":")[0] for service in SERVICES.values() for volume in service.get("volumes", ())]
    assert [source for source in sources if source.startswith(".") and not (ROOT / source).is_dir()] == []
