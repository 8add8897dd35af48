FROM golang:1.26-bookworm AS build
ARG VERSION=0.1.0-dev
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    GOFLAGS=-trimpath scripts/dist "$VERSION" && mkdir /out && tar -xzf dist/*.tar.gz -C /out --strip-components=1

FROM debian:bookworm-slim
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates libstdc++6 && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 croft && install -d -o croft -g croft -m 700 /data
COPY --from=build /out/croft /usr/local/bin/
COPY --from=build /out/LICENSE /out/NOTICES /usr/share/doc/croft/
USER 10001
ENV CROFT_DATA=/data CROFT_LISTEN=:4455
VOLUME /data
EXPOSE 4455
ENTRYPOINT ["croft"]
