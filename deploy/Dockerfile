# From the top of the repository: docker build -f deploy/Dockerfile -t larder .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY cmd cmd
COPY internal internal
ARG TARGETOS TARGETARCH
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -o /out/larder ./cmd/larder && mkdir /out/data

# The image has CA certificates, for S3 and upstream registries, and no shell.
FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /out/larder /usr/local/bin/larder
COPY --from=build --chown=65532:65532 /out/data /data
USER 65532:65532
ENV LARDER_LISTEN=:8080 LARDER_DATA=/data
VOLUME /data
EXPOSE 8080
ENTRYPOINT ["/usr/local/bin/larder"]
CMD ["serve"]
