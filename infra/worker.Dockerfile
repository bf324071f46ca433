# A Relook worker. PyPI's torch carries its own CUDA libraries, so the host needs only the driver.
FROM python:3.11-slim

RUN apt-get update && apt-get install --yes --no-install-recommends git \
    && rm -rf /var/lib/apt/lists/*
COPY . /opt/relook
RUN pip install --no-cache-dir --constraint /opt/relook/constraints.txt '/opt/relook[s3]'

# Compose runs it as the workspace's owner, who has no home in the image.
RUN install -d -m 1777 /home/relook /clones /checkpoints
ENV HOME=/home/relook USER=relook
USER 1000:1000
ENTRYPOINT ["relook", "flow", "worker"]
