# From the repository's root:
#   docker build -f deploy/Dockerfile -t spinenode:cpu .
#   docker build -f deploy/Dockerfile -t spinenode:cuda --build-arg TORCH=cuda .
ARG TORCH=cpu

FROM python:3.11-slim-bookworm AS base

FROM base AS torch-cpu
ENV UV_TORCH_BACKEND=cpu

# PyTorch's default build brings its own CUDA libraries; the host supplies only the driver.
FROM base AS torch-cuda

FROM torch-${TORCH} AS build
RUN pip install --no-cache-dir "uv>=0.7" && python -m venv /opt/spinenode
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/root/.cache/uv \
    uv pip install --python /opt/spinenode --link-mode copy --compile-bytecode -c constraints.txt .

FROM base
RUN useradd --uid 10001 --user-group --home-dir /var/lib/spinenode spinenode \
    && install -d -o spinenode -g spinenode -m 750 /var/lib/spinenode
COPY --from=build /opt/spinenode /opt/spinenode
ENV PATH=/opt/spinenode/bin:$PATH SPINENODE_DATA=/var/lib/spinenode
USER 10001:10001
WORKDIR /var/lib/spinenode
VOLUME /var/lib/spinenode
EXPOSE 11112 8080
ENTRYPOINT ["spinenode"]
CMD ["serve"]
