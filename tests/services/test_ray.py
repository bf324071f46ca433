"""`relook predict --ray`, on a cluster of two workers on loopback."""

import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from support import ROOT, call, environment, loopback

from relook.inference.export import export_model

pytestmark = [pytest.mark.services, pytest.mark.xdist_group("ray")]
MODEL = ROOT / "tests/stored/model-5-int8"
HEAD = """
import ray, sys
context = ray.init("local", num_cpus=2, num_gpus=0, include_dashboard=False,
                   object_store_memory=200_000_000, _temp_dir=sys.argv[1])
print(context.address_info["gcs_address"], flush=True)
sys.stdin.read()
"""


@pytest.fixture(scope="module")
def cluster():
    # Not under pytest's folder, whose path can be too long for a socket.
    with tempfile.TemporaryDirectory() as home, loopback(lambda _: (200, {}, {})) as sink:
        # Without this file, Ray's head asks the clouds' metadata servers where it is, even with
        # usage statistics off. It may also report that they are off.
        Path(home, "ray_bootstrap_config.yaml").write_text("max_workers: 0\n")
        variables = {
            "HOME": home,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": sink,
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On any system, this means loopback only.
            "RAY_AUTH_MODE": "token",
            "RAY_worker_niceness": "0",  # Or they would wait for every other test.
        }
        with subprocess.Popen(
            [sys.executable, "-c", HEAD, home],
            env=environment(**variables),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as head:
            address = head.stdout.readline().strip()
            assert ip_address(address.partition(":")[0]).is_loopback
            yield SimpleNamespace(
                address=address, variables=variables, head=psutil.Process(head.pid)
            )


@pytest.fixture
def model(tmp_path):
    """Exported, so that no worker spends time on importing torch."""
    export_model(MODEL, tmp_path / "model")
    return tmp_path / "model"


def start(cluster, *arguments, **options):
    return subprocess.Popen(
        ["relook", "predict", *arguments, "--ray", cluster.address],
        env=environment(**cluster.variables),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        **options,
    )


def busy_worker(cluster, driver):
    deadline = time.monotonic() + 200
    while driver.poll() is None and time.monotonic() < deadline:
        for process in cluster.head.children(recursive=True):
            with suppress(psutil.Error):
                title = " ".join(process.cmdline())
                if title.startswith("ray::MapWorker") and "submit" in title:
                    return process
        time.sleep(0.1)
    driver.kill()
    pytest.fail(f"no worker was seen at work: {driver.communicate()[1]}")


def test_a_cluster_answers_as_one_process_does_although_a_worker_is_killed(cluster, model, file):
    # The first batch is the slowest, so that later ones finish before it.
    texts = [f"Marden sailed to Ashvale {n} times ." if n < 300 else "" for n in range(8_500)]
    records = [{"id": n if n % 2 else [n], "text": text} for n, text in enumerate(texts)]
    source = file([*records[:5000], {"id": "bad"}, *records[5000:], {"text": "青岚市 Orrin"}])
    with start(cluster, model, source) as driver:
        busy_worker(cluster, driver).kill()
        out, err = driver.communicate(timeout=300)
    alone = call("relook", "predict", model, source)
    assert '"label"' in alone.out
    assert out.split("\n") == alone.out.split("\n")
    assert driver.returncode == alone.code == 1
    assert alone.err in err
    assert "A worker died" in err
    assert "Traceback" not in err


def test_a_worker_without_the_model_folder_says_so(cluster, model):
    with start(cluster, model, stdin=subprocess.PIPE) as driver:
        # This is more than a pipe holds, so the driver is reading, and has loaded the model.
        driver.stdin.write("Marden\n" * 20_000)
        driver.stdin.flush()
        shutil.rmtree(model)
        out, err = driver.communicate(timeout=300)
    assert (driver.returncode, out, "Traceback" in err) == (1, "", False), err
    assert err.splitlines()[-1].startswith(f"error: {model} on ")


@pytest.mark.parametrize("address", ["local", "ray://127.0.0.1:1", "127.0.0.1:port"])
def test_what_is_no_clusters_address_is_refused(cli, file, address):
    result = cli("predict", MODEL, file("Marden"), "--ray", address)
    assert result.code == 1
    assert "ray start --head" in result.err
