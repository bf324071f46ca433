"""Runs the servers of infra/compose.yaml without Docker, with that file's commands and settings.

Only host names, ports and volumes are replaced. The programs come from conda-forge.
"""

import json
import re
import runpy
import sys
import time
from types import SimpleNamespace
from urllib.parse import urlsplit

from support import BIN, ROOT, call, succeed

SCRIPT = ROOT / "infra/services.py"
infra = SimpleNamespace(**runpy.run_path(str(SCRIPT)))
PUBLISHED = {"postgres": "5432", "s3": "8333", "prefect": "4200", "mlflow": "5000"}
# Within a container these keep their defaults. Here they must be free.
WEED_PORTS = [
    *(f"{part}.port{kind}" for part in ("master", "volume", "filer") for kind in ("", ".grpc")),
    "s3.port.grpc",
]


class Stack:
    def __init__(self, folder, ports):
        self.folder, self.programs = folder, folder / "programs/bin"
        self.ports = dict(zip([*PUBLISHED, *WEED_PORTS], ports, strict=False))
        text = (ROOT / "infra/compose.yaml").read_text()
        version = dict(re.findall(r"image: \S*?(\w+):([\d.]+)", text))
        wanted = [f"postgresql={version['postgres']}", f"seaweedfs={version['seaweedfs']}"]
        infra.install(self.programs.parent, *wanted, "docker-compose")
        config = succeed(
            *(self.programs / "docker-compose", "--file", ROOT / "infra/compose.yaml"),
            *("--env-file", "/dev/null", "config", "--format", "json"),
            DOCKER_HOST=f"unix://{folder}/no-engine",
            WORKSPACE=str(folder),
            **{
                name: name.title().replace("_", "") for name in re.findall(r"{(\w+_PASSWORD)", text)
            },
        ).out
        self.config = json.loads(config)
        worker = self.service("control")["environment"]
        self.variables = {k: v for k, v in worker.items() if not k.startswith("RELOOK_")}

    def service(self, name):
        text = json.dumps(self.config["services"][name]).replace("0.0.0.0", "127.0.0.1")
        for host, port in PUBLISHED.items():
            text = re.sub(rf"\b({host}|127.0.0.1):{port}", f"127.0.0.1:{self.ports[host]}", text)
        for volume in self.config["services"][name].get("volumes", []):
            (own := self.folder / "volumes" / name).mkdir(parents=True, exist_ok=True)
            text = re.sub(rf'(?<=["=]){volume["target"]}(?=")', str(own), text)
        return json.loads(text)

    def up(self):
        self.start_postgres()
        self.start_s3()
        self.start_prefect()
        mlflow = self.service("mlflow")
        options = ["--port", self.ports["mlflow"], "--workers", 1]
        command = [BIN / mlflow["command"][0], *mlflow["command"][1:], *options]
        infra.spawn(self.folder, "mlflow", command, **mlflow["environment"])
        self.await_health("s3")
        bucket = self.service("bucket")
        for _ in range(2):  # Compose runs it at every `up`.
            succeed(*bucket["entrypoint"], **bucket["environment"])
        self.await_health("prefect")
        infra.await_answer(self.folder, "mlflow", self.ports["mlflow"], "/health")

    def start_postgres(self):
        """Does what the image's entry point does with its variables and its first script."""
        postgres, port = self.service("postgres"), self.ports["postgres"]
        user, password = (postgres["environment"][f"POSTGRES_{k}"] for k in ("USER", "PASSWORD"))
        state = self.folder / "volumes/postgres"
        (state / "password").write_text(password)
        initdb = [self.programs / "initdb", state / "data", "--username", user, "--no-sync"]
        initdb += ["--pwfile", state / "password", "--auth=scram-sha-256", "--encoding=UTF8"]
        succeed(*infra.not_as_root(initdb, state), cwd=state)
        server = [self.programs / "postgres", "-D", state / "data", "-p", port, "-k", "", "-F"]
        infra.spawn(self.folder, "postgres", infra.not_as_root([*server, "-h", "127.0.0.1"], state))
        _, program, *options = postgres["healthcheck"]["test"]
        while call(self.programs / program, *options, "--port", port).code:
            infra.require_running(self.folder, "postgres")
            time.sleep(0.2)
        script = self.folder / "first.sql"
        script.write_text(self.config["configs"][postgres["configs"][0]["source"]]["content"])
        address = f"postgresql://{user}:{password}@127.0.0.1:{port}/postgres"
        succeed(self.programs / "psql", "--set=ON_ERROR_STOP=1", "--file", script, address)

    def start_s3(self):
        s3 = self.service("s3")
        options = [f"-{name}={self.ports[name]}" for name in WEED_PORTS]
        options += [f"-s3.port={self.ports['s3']}", "-s3.port.iceberg=0", "-ip=127.0.0.1"]
        options += [f"-{part}.localSocket={self.folder}/{part}.sock" for part in ("s3", "filer")]
        command = [self.programs / "weed", *s3["command"], *options]
        infra.spawn(self.folder, "s3", command, **s3["environment"])

    def start_prefect(self):
        prefect = self.service("prefect")
        command = [sys.executable, "-m", *prefect["command"], "--port", self.ports["prefect"]]
        infra.spawn(self.folder, "prefect", command, **prefect["environment"])

    def restart_prefect(self):
        server = infra.running(self.folder, "prefect")
        server.terminate()
        while infra.is_alive(server):
            time.sleep(0.1)
        self.start_prefect()
        self.await_health("prefect")

    def await_health(self, name):
        check = " ".join(self.service(name)["healthcheck"]["test"])
        address = urlsplit(re.search(r"http://[\w.:/]+", check)[0])
        infra.await_answer(self.folder, name, address.port, address.path)
