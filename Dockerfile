# redeliver with a PostgreSQL of its own. Add your consumer and its redeliver.yaml
# in an image that starts FROM this one; docs/soak.md shows how.
FROM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /redeliver ./cmd/redeliver

FROM debian:bookworm-slim
# python3 runs the sample that `redeliver init` writes.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends postgresql python3 redis-server tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home --home-dir /project redeliver
COPY --from=build /redeliver /usr/local/bin/redeliver
USER 10001
WORKDIR /project
ENV REDELIVER_POSTGRES=local
# A crashed consumer's children are orphans, and something has to reap them.
ENTRYPOINT ["tini", "-g", "--", "redeliver"]
CMD ["--help"]
