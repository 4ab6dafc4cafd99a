# Build from the repository's root: docker build -f docker/Dockerfile .
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --path . --root /out

FROM debian:bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists/* \
    && useradd --system labloop && install -d -o labloop /data
COPY --from=build /out/bin/labloop /usr/local/bin/
COPY docker/labloop-then-idle /usr/local/bin/
USER labloop
WORKDIR /data
ENTRYPOINT ["labloop"]
