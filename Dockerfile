# Any Debian 12 or later with Python 3.11 or later and its venv module.
ARG BASE=python:3.12-slim-bookworm
FROM ${BASE}

# Mesa draws MuJoCo's videos.
# pg_restore reads the PostgreSQL backups that version 0.1.0 made. Later ones need no program.
RUN apt-get update \
    && apt-get install -y --no-install-recommends bubblewrap postgresql-client \
        libegl1 libopengl0 libgl1-mesa-dri \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --home-dir /data blindtrial \
    && install -d -m 700 -o blindtrial -g blindtrial /data

COPY . /src
RUN python3 -m venv /opt/blindtrial \
    && /opt/blindtrial/bin/pip install --no-cache-dir -c /src/constraints.txt '/src[postgres,cluster]'

ENV PATH=/opt/blindtrial/bin:$PATH \
    BLINDTRIAL_HOME=/data/home \
    BLINDTRIAL_HOST=0.0.0.0 \
    BLINDTRIAL_PORT=8000 \
    UV_CACHE_DIR=/data/cache/uv \
    NUMBA_CACHE_DIR=/data/cache/numba \
    MPLCONFIGDIR=/data/cache/matplotlib

USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=10s --start-period=60s CMD ["python", "-c", \
    "import os, urllib.request as r; r.build_opener(r.ProxyHandler({})).open(f\"http://127.0.0.1:{os.environ['BLINDTRIAL_PORT']}/api/v1/health\", timeout=8)"]
ENTRYPOINT ["blindtrial-server"]
CMD ["serve"]
