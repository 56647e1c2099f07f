FROM python:3.11-slim-bookworm AS build
WORKDIR /src
COPY pyproject.toml requirements-dev.lock README.md ./
COPY api api
COPY gvf gvf
COPY learners learners
COPY service service
# As constraints, the lock pins what the server needs and installs none of the tools for development.
RUN python -m venv /opt/gvf \
    && /opt/gvf/bin/pip install --quiet --no-cache-dir --constraint requirements-dev.lock '.[cluster]'
RUN NUMBA_CACHE_DIR=/opt/kernels /opt/gvf/bin/gvf compile && mkdir /opt/empty

FROM python:3.11-slim-bookworm
COPY --from=build /opt/gvf /opt/gvf
# Writable, because a processor unlike the builder's needs kernels of its own.
COPY --from=build --chown=10001:10001 /opt/kernels /opt/kernels
COPY --from=build --chown=10001:10001 /opt/empty /data
ENV PATH=/opt/gvf/bin:$PATH NUMBA_CACHE_DIR=/opt/kernels GVF_HOST=0.0.0.0 GVF_PORT=8000
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
# Liveness, not readiness: a server that stands by for another is healthy.
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s CMD ["python", "-c", "import httpx, os; \
scheme = 'https' if os.environ.get('GVF_TLS_CERT') else 'http'; \
address = scheme + '://127.0.0.1:' + os.environ['GVF_PORT']; \
httpx.get(address + '/healthz', verify=False, trust_env=False).raise_for_status()"]
ENTRYPOINT ["gvf"]
CMD ["serve"]
