import os

# Set before any test imports Prefect or a cloud client, and inherited by every process that a test starts.
os.environ.update(
    DO_NOT_TRACK="1",
    PREFECT_SERVER_ANALYTICS_ENABLED="false",
    PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY="false",
    PREFECT_SERVER_API_HOST="127.0.0.1",
    AWS_EC2_METADATA_DISABLED="true",
    OMP_NUM_THREADS="1",
    OPENBLAS_NUM_THREADS="1",
)
