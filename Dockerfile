FROM python:3.11-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/venv \
    && /opt/venv/bin/pip install --no-cache-dir -c constraints.txt ".[s3,delta]"

FROM python:3.11-slim
# A new volume takes its owner from the folder that it is mounted on.
RUN useradd --uid 10001 --user-group --create-home svmq \
    && install -d -o svmq -g svmq /var/lib/svmq/home /var/lib/svmq/files /var/lib/svmq/metrics /var/cache/svmq /data
COPY --from=build /opt/venv /opt/venv
COPY --chmod=755 deploy/health.py deploy/metrics-key.sh /usr/local/bin/
ENV PATH=/opt/venv/bin:$PATH
ENV PYTHONUNBUFFERED=1
ENV SVMQ_HOME=/var/lib/svmq/home
ENV SVMQ_STORAGE_URL=/var/lib/svmq/files
ENV SVMQ_ALLOWED_ROOTS=/data
# The user cannot write beside the installed packages.
ENV NUMBA_CACHE_DIR=/var/cache/svmq/numba
ENV MPLCONFIGDIR=/var/cache/svmq/matplotlib
USER 10001:10001
WORKDIR /home/svmq
CMD ["svmq", "--help"]
