"""Runs `relook stage` in a fork of a process that has its large libraries imported already.

Those imports take longer than a tiny model's whole stage. sitecustomize.py is the other half.
Usage: server.py DESCRIPTOR, of a listening socket.
"""

import gc
import json
import os
import signal
import socket
import sys
import threading

import relook.cli.main  # First, since it turns the libraries' telemetry off.
from relook.pipeline.mlflow.store import _ENVIRONMENT as READ_BY_MLFLOW_ON_IMPORT


def connection_in_a_fork(listener):
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        connection, _ = listener.accept()
        if os.fork() == 0:
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            return connection
        connection.close()


def stand_in_for(caller):
    for own, given in enumerate(socket.recv_fds(caller, 1, 3)[1]):
        os.dup2(given, own)
    sys.stdout = os.fdopen(1, "w", closefd=False)  # The old one remembers its kind of file.
    sys.argv, folder, variables = json.loads(caller.makefile().readline())
    os.chdir(folder)
    os.environ.update(variables)
    # If a test kills the caller, the stage dies as suddenly.
    threading.Thread(target=lambda: (caller.recv(1), os._exit(1)), daemon=True).start()
    try:
        relook.cli.main.main()
    except SystemExit as stop:
        caller.sendall(b"failed" if stop.code else b"done")
        raise


os.environ |= READ_BY_MLFLOW_ON_IMPORT
gc.disable()
import matplotlib.figure  # noqa: E402, F401
import mlflow.pyfunc  # noqa: E402
import mlflow.store.tracking.sqlalchemy_store  # noqa: E402, F401
from transformers import AutoModel, AutoTokenizer, BertModel  # noqa: E402, F401

gc.freeze()
gc.enable()
stand_in_for(connection_in_a_fork(socket.socket(fileno=int(sys.argv[1]))))
