# One image for the Prefect server and worker and for Dask, so that versions match everywhere.
# From the repository's root: docker build -f deploy/Dockerfile -t mcpbench .
FROM python:3.12-slim

WORKDIR /opt/mcpbench
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY mcpbench mcpbench
RUN pip install --no-cache-dir --constraint constraints.txt ".[s3]" && rm -r mcpbench
COPY flows flows

RUN useradd --uid 10001 --create-home mcpbench && install -d -o mcpbench /data /runs
USER 10001
WORKDIR /home/mcpbench
ENV NUMBA_CACHE_DIR=/home/mcpbench/.cache/numba \
    PREFECT_UI_STATIC_DIRECTORY=/home/mcpbench/.cache/prefect-ui \
    DO_NOT_TRACK=1 \
    PREFECT_SERVER_ANALYTICS_ENABLED=false \
    PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY=false
# numba keys its cache by the processor, and the image may run on another than the one that built it.
ARG CPU=generic
ENV NUMBA_CPU_NAME=$CPU NUMBA_CPU_FEATURES=""
RUN python -m mcpbench.algorithms.compile_kernels

CMD ["mcpbench", "--help"]
