FROM rust:1.95-bookworm AS build
WORKDIR /operator
COPY Cargo.* ./
COPY src src
# The caches make a rebuild compile only what has changed.
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/operator/target \
    cargo build && strip -o /website-operator target/debug/website-operator

FROM debian:bookworm-slim
COPY --from=build /website-operator /usr/local/bin/
ENTRYPOINT ["website-operator"]
