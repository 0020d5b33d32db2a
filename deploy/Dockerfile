# From the repository's root:
#   docker build -f deploy/Dockerfile -t terracal .
#   docker build -f deploy/Dockerfile -t terracal-mlflow --target mlflow .
FROM python:3.11-slim AS base
ENV PIP_NO_CACHE_DIR=1 PIP_CONSTRAINT=/opt/constraints.txt PYTHONUNBUFFERED=1
RUN useradd --uid 10001 --create-home terracal && install -d -o terracal /data
COPY constraints.txt /opt/
COPY --chmod=755 deploy/service.sh /usr/local/bin/
WORKDIR /data
ENTRYPOINT ["service.sh"]

FROM base AS mlflow
COPY deploy/server-requirements.txt /opt/
RUN pip install --requirement /opt/server-requirements.txt
USER 10001
CMD ["mlflow"]

# The driver, the scheduler and the workers share this image, so that their versions agree.
FROM base AS terracal
RUN apt-get update \
    && apt-get install --yes --no-install-recommends fonts-noto-cjk tzdata \
    && rm -rf /var/lib/apt/lists/*
COPY pyproject.toml README.md /opt/terracal/
COPY platform /opt/terracal/platform
RUN pip install /opt/terracal
ENV TERRACAL_HOME=/data NUMBA_CACHE_DIR=/tmp/numba MPLCONFIGDIR=/tmp/matplotlib
USER 10001
CMD ["worker"]
