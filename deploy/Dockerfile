# Build from the repository's root:  docker build -f deploy/Dockerfile -t streamcode:2 .
FROM python:3.11.13-slim-bookworm AS build

WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY streamcode streamcode
RUN python -m venv /opt/streamcode \
 && /opt/streamcode/bin/pip install --no-cache-dir --constraint constraints.txt .


FROM python:3.11.13-slim-bookworm

RUN useradd --uid 10001 --user-group --create-home streamcode
COPY --from=build /opt/streamcode /opt/streamcode
ENV PATH=/opt/streamcode/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    NUMBA_CACHE_DIR=/home/streamcode/kernels
USER 10001:10001
WORKDIR /home/streamcode

# This compiles the service's kernels for the CPU that builds the image. On any other model of CPU numba
# passes over them, and compiles anew when the container starts.
RUN streamcode demo --duration 1 --http 127.0.0.1:0 \
 && python -c "from streamcode.service.worker import member; member.warm_up()"

COPY deploy/sensors.py deploy/
ENV STREAMCODE_HTTP=0.0.0.0:9464
EXPOSE 9464
CMD ["streamcode", "serve"]
