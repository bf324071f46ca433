"""On the PYTHONPATH, this hands each `relook stage` that needs torch or MLflow to server.py."""

import json
import os
import socket
import sys
from pathlib import Path

WITH_TORCH = (
    "match",
    "train_control",
    "train_base",
    "train_fold",
    "sample",
    "train_fusion",
    "tune",
    "package",
    "evaluate",
)

if sys.argv[1:3] in (["stage", name] for name in (*WITH_TORCH, "report")):
    server = socket.socket(socket.AF_UNIX)
    server.connect(os.environ["WARM_STAGES"])
    socket.send_fds(server, [b"."], [0, 1, 2])
    call = json.dumps([sys.argv, str(Path.cwd()), dict(os.environ)])
    server.sendall(f"{call}\n".encode())
    os._exit(0 if server.makefile().read() == "done" else 1)
