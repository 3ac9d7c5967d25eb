# One image for the Prefect server and worker and for Dask, so that versions match everywhere.
# From the repository's root: docker build -f deploy/Dockerfile -t mcpbench .
FROM python:3.12-slim

# LightGBM's wheel needs the system's OpenMP library.
RUN apt-get update && apt-get install --yes --no-install-recommends libgomp1 && rm -r /var/lib/apt/lists/*

WORKDIR /opt/mcpbench
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY mcpbench mcpbench
# xgboost-cpu is XGBoost without its GPU code, which is most of its size.
RUN pip install --no-cache-dir --constraint constraints.txt ".[s3,delta,iceberg,postgres,lightgbm,catboost]" xgboost-cpu \
    && rm -r mcpbench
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
