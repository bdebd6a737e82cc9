# From the top of the repository: docker build --file docker/Dockerfile --tag scintra .
# The full image has the C++ compiler that pyjpegls needs.
FROM python:3.14 AS build
# Such as [postgres,s3], for replicas.
ARG EXTRAS=""
COPY pyproject.toml requirements.txt README.md LICENSE docker/install.sh /source/
COPY service /source/service
RUN sh /source/install.sh /source /opt/scintra "$EXTRAS"

FROM python:3.14-slim
RUN useradd --system --uid 10001 --no-create-home scintra \
    && install --directory --owner scintra --mode 700 /var/lib/scintra
COPY --from=build /opt/scintra /opt/scintra
COPY docker/scintra.yaml /etc/scintra/scintra.yaml
COPY docker/entrypoint.sh /usr/local/bin/entrypoint
ENV PATH=/opt/scintra/bin:$PATH HOME=/tmp
USER 10001
WORKDIR /etc/scintra
VOLUME /var/lib/scintra
EXPOSE 11112 8080
HEALTHCHECK --start-period=30s CMD ["scintra", "ready"]
ENTRYPOINT ["sh", "/usr/local/bin/entrypoint"]
CMD ["serve"]
