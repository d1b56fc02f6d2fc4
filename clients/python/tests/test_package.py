"""The client as a new user gets it: built from the npm package's folder, and alone in a new environment."""

import json
import shutil
import subprocess
import sys
import zipfile

import pytest
from servers import ROOT

MANIFEST = json.loads((ROOT / "package.json").read_text())


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")

    def run(*command):
        return subprocess.check_output(command, cwd=folder, text=True)

    # Packing the checkout itself would run its `prepare`, and so rebuild the server under the other tests.
    shutil.copytree(ROOT / "clients", folder / "checkout/clients")
    (folder / "checkout/package.json").write_text(json.dumps({**MANIFEST, "scripts": {}}))
    run("tar", "xf", run("npm", "pack", "--silent", "./checkout").strip())
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", ".", "package/clients/python")
    run(sys.executable, "-m", "venv", "--without-pip", "venv")
    run(sys.executable, "-m", "pip", "--python", "venv", "install", "--no-index", *folder.glob("*.whl"))
    return folder


def example(folder, name):
    return [folder / "venv/bin/python", "-I", "-u", folder / "package/clients/python/examples" / name]


def test_is_typed_and_has_the_servers_version(folder):
    with zipfile.ZipFile(folder / f"countersign-{MANIFEST['version']}-py3-none-any.whl") as wheel:
        assert "countersign/py.typed" in wheel.namelist()


def test_runs_the_first_example_and_replays_it(folder, shop):
    with subprocess.Popen(example(folder, "refund.py"), stdout=subprocess.PIPE, text=True) as program:
        try:
            assert [program.stdout.readline() for _ in range(2)] == ["Refunding pay_3\n", "re_pay_3\n"]
            shop.decide("approve", program.stdout.readline().split()[-1])
            assert program.stdout.read() == "Refunding pay_4\nre_pay_4\n"
        finally:
            program.kill()
    assert subprocess.check_output(example(folder, "refund.py"), text=True) == "re_pay_3\nre_pay_4\n"


def test_runs_the_example_of_a_block_and_skips_it_the_second_time(folder, shop):
    printed = [subprocess.check_output(example(folder, "block.py"), text=True) for _ in range(2)]
    assert printed == ["Refunding\n", "Already refunded: {'refundId': 're_5'}\n"]
