FROM python:3.11-slim-bookworm AS build
RUN pip install --no-cache-dir uv
ENV UV_PROJECT_ENVIRONMENT=/opt/givens UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1 UV_PYTHON_DOWNLOADS=never
WORKDIR /src

# The dependencies are a layer of their own, which a change to the code leaves in the cache.
COPY pyproject.toml uv.lock ./
RUN uv sync --locked --no-default-groups --extra otel --extra bedrock --extra vertex --no-install-project
COPY README.md LICENSE ./
COPY app app
COPY migrations migrations
COPY prompts prompts
RUN uv sync --locked --no-default-groups --extra otel --extra bedrock --extra vertex --no-editable

FROM python:3.11-slim-bookworm
RUN useradd --uid 10001 --create-home --home-dir /data givens
COPY --from=build /opt/givens /opt/givens
ENV PATH=/opt/givens/bin:$PATH PYTHONUNBUFFERED=1 GIVENS_HOST=0.0.0.0 GIVENS_PORT=8400
# glibc would keep the freed memory of each thread apart.
ENV MALLOC_ARENA_MAX=1
USER 10001
# Unless GIVENS_DATABASE names another, the database is a SQLite file here.
WORKDIR /data
VOLUME /data
EXPOSE 8400
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
    CMD ["python", "-c", "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['GIVENS_PORT']), timeout=4); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["givens"]
CMD ["serve"]
