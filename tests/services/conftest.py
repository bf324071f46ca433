"""Real servers on loopback, and one finished pipeline run for the tests to start from."""

import shutil
import socket
import sys
import tempfile
import uuid
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import pytest
from compose import PUBLISHED, SCRIPT, WEED_PORTS, Stack
from support import SECOND_LOOK_ONLY, TINY_RUN, loopback, succeed
from toy import commit

from relook.io import replacing_file
from relook.pipeline.workspace import create_workspace

SERVICES = ("opensearch", "prefect", "mlflow")
# The optimising compiler would cost more time than these few requests take.
SHORT_LIVED_JAVA = "-Xms512m -Xmx512m -XX:TieredStopAtLevel=1"


def free_ports(count):
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in held]


@contextmanager
def services_folder():
    # Not under pytest's folder: for root, some servers run as a user who cannot enter that.
    with tempfile.TemporaryDirectory(prefix="relook-services-") as scratch:
        folder = Path(scratch)
        folder.chmod(0o755)
        try:
            yield folder
        finally:
            succeed(sys.executable, SCRIPT, "stop", folder)


@contextmanager
def started(*wanted):
    with services_folder() as folder:
        ports = dict(zip(SERVICES, free_ports(len(SERVICES)), strict=True))
        script = [sys.executable, SCRIPT]
        options = [f"--{name}={ports[name] if name in wanted else 0}" for name in SERVICES]
        succeed(*script, "start", folder, *options, OPENSEARCH_JAVA_OPTS=SHORT_LIVED_JAVA)
        exports = (line.split()[1].split("=") for line in (folder / "env").read_text().splitlines())
        yield SimpleNamespace(
            folder=folder,
            script=script,
            search=f"http://127.0.0.1:{ports['opensearch']}",
            variables=dict(exports),
        )


@pytest.fixture(scope="session")
def servers(warm_stages):
    with started("opensearch", "mlflow") as running:
        running.spare_port = free_ports(1)[0]
        yield running


@pytest.fixture(scope="module")
def prefect_server():
    with started("prefect") as running:
        yield running


@pytest.fixture(scope="module")
def stack(warm_stages):
    """Compose's PostgreSQL, SeaweedFS, Prefect and MLflow."""
    if not (find_spec("dvc_s3") and find_spec("psycopg2")):
        pytest.fail("this test needs dvc[s3] and psycopg2-binary. Run `make setup`.", pytrace=False)
    with services_folder() as folder:
        running = Stack(folder, free_ports(len(PUBLISHED) + len(WEED_PORTS)))
        running.up()
        yield running


@pytest.fixture(scope="session")
def proxy(servers):
    """Lets the Elasticsearch client talk to OpenSearch. It tests our calls, not Elasticsearch."""

    def forward(request):
        headers = {
            name: request.headers[name].replace("vnd.elasticsearch+", "").partition(";")[0]
            for name in ("Accept", "Content-Type")
            if name in request.headers
        }
        with closing(HTTPConnection(servers.search.removeprefix("http://"))) as connection:
            connection.request(request.command, request.path, request.body or None, headers)
            response = connection.getresponse()
            return response.status, response.read(), {"X-Elastic-Product": "Elasticsearch"}

    with loopback(forward) as url:
        yield url


@pytest.fixture(params=["opensearch", "elasticsearch"])
def source(request, servers, proxy):
    """Knowledge settings for each client, with an alias that no other test uses."""
    url = servers.search if request.param == "opensearch" else proxy
    return {"source": request.param, "url": url, "index": f"test{uuid.uuid4().hex[:8]}"}


@pytest.fixture(scope="session")
def new_workspace(tmp_path_factory, tiny_encoder, warm_stages):
    def create(remote=None):
        folder = tmp_path_factory.mktemp("workspace")
        # Folds last long enough to be killed in.
        create_workspace(
            folder,
            {
                "encoder.name": str(tiny_encoder),
                **TINY_RUN,
                **SECOND_LOOK_ONLY,
                "jackknife.epochs": 12,
            },
        )
        remote = remote or tmp_path_factory.mktemp("remote")
        succeed("dvc", "remote", "add", "--default", "store", remote, cwd=folder)
        commit(folder)
        return folder

    return create


@pytest.fixture(scope="session")
def shared_metrics(tmp_path_factory, worker_id):
    """Where `plain` leaves its metrics, so that the other process need not run it again."""
    own = tmp_path_factory.getbasetemp()
    return (own if worker_id == "master" else own.parent) / "plain-metrics.json"


@pytest.fixture(scope="session")
def plain(servers, new_workspace, shared_metrics):
    """A workspace after plain `dvc repro`, recorded on the MLflow server."""
    folder = new_workspace()
    assert "warning: MLflow" not in succeed("dvc", "repro", cwd=folder, **servers.variables).err
    with replacing_file(shared_metrics) as draft:
        shutil.copyfile(folder / "reports/metrics.json", draft)
    return folder


@pytest.fixture
def copy(plain, tmp_path):
    return shutil.copytree(plain, tmp_path / "copy")


@pytest.fixture
def registry(servers):
    from mlflow import MlflowClient

    return MlflowClient(servers.variables["MLFLOW_TRACKING_URI"])
