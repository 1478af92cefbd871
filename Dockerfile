# Four images, chosen with --target: api (which also runs Flower), serve, worker and worker-cuda.

# Any Debian will do whose `python` and `pip` are of Python 3.11 or later.
ARG BASE=python:3.11-slim

FROM ${BASE} AS base
ENV PIP_NO_CACHE_DIR=1 PIP_ROOT_USER_ACTION=ignore
ENV KEIRIN_HOME=/var/lib/keirin/home
# A new volume takes its owner from the folder that it is mounted on.
RUN useradd --uid 10001 --user-group --create-home --home-dir /var/lib/keirin keirin \
    && install -d -o keirin -g keirin -m 700 /var/lib/keirin/home /var/lib/keirin/blobs
WORKDIR /opt/keirin
RUN pip install "pip>=25.1"

FROM base AS wheel
COPY . .
RUN pip wheel --no-deps --wheel-dir dist .

FROM base AS api
COPY pyproject.toml .
RUN pip install --group api
COPY --from=wheel /opt/keirin/dist dist
RUN pip install --no-deps dist/*.whl
USER 10001:10001
CMD ["keirin", "api", "--host", "0.0.0.0"]

FROM base AS with-openmp
# LightGBM needs the first, and Arrow the second, with tzdata-legacy where that exists, for a zone such as US/Eastern.
RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 '?name(^tzdata)' && rm -rf /var/lib/apt/lists

FROM with-openmp AS serve
COPY pyproject.toml .
RUN pip install --group serve
COPY --from=wheel /opt/keirin/dist dist
RUN pip install --no-deps dist/*.whl
USER 10001:10001
CMD ["keirin", "serve", "/model", "--host", "0.0.0.0"]

FROM with-openmp AS worker-cuda
# pip's default index has the build that brings its own CUDA libraries. The host supplies only the driver.
ARG TORCH_CUDA_INDEX_URL
RUN pip install ${TORCH_CUDA_INDEX_URL:+--index-url "$TORCH_CUDA_INDEX_URL"} torch==2.13.0
COPY --from=wheel /opt/keirin/dist dist
RUN pip install "$(echo dist/*.whl)[catboost,onnx,postgres,pretrained,s3]"
# `utility` brings nvidia-smi, without which a worker does not count its GPUs. Some clusters mount both here.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
ENV PATH=$PATH:/usr/local/nvidia/bin LD_LIBRARY_PATH=/usr/local/nvidia/lib64
USER 10001:10001
CMD ["keirin", "worker", "--queues", "train"]

FROM with-openmp AS worker
# An index of CPU builds spares the image several gigabytes of CUDA libraries.
ARG TORCH_CPU_INDEX_URL
RUN pip install ${TORCH_CPU_INDEX_URL:+--index-url "$TORCH_CPU_INDEX_URL"} torch==2.13.0
COPY --from=wheel /opt/keirin/dist dist
RUN pip install "$(echo dist/*.whl)[catboost,onnx,postgres,pretrained,s3]"
USER 10001:10001
CMD ["keirin", "worker"]
