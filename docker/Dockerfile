# The worker. Build from the repository's root: docker build -f docker/Dockerfile -t pgmatch .
FROM python:3.13-slim

# Optional extras of the package, such as --build-arg EXTRAS='[semantic]'.
ARG EXTRAS=""
COPY pyproject.toml README.md LICENSE /src/
COPY pgmatch /src/pgmatch
COPY sql /src/sql
COPY migrations /src/migrations
RUN pip install --no-cache-dir "/src${EXTRAS}" && rm -r /src && useradd --create-home --uid 10001 pgmatch

USER 10001
WORKDIR /home/pgmatch
HEALTHCHECK --interval=30s --timeout=15s --start-period=30s CMD ["pgmatch", "health"]
ENTRYPOINT ["pgmatch"]
CMD ["worker"]
