# The build context is the top of the checkout.
FROM python:3.11-slim AS build
COPY . /source
RUN python -m venv /opt/crawlbus \
    && /opt/crawlbus/bin/pip install --no-cache-dir --constraint /source/constraints.txt "/source[all]"

FROM python:3.11-slim
COPY --from=build /opt/crawlbus /opt/crawlbus
RUN useradd --uid 10001 --create-home crawlbus && install --directory --owner crawlbus /data
ENV PATH=/opt/crawlbus/bin:$PATH CRAWLBUS_DATA=/data
USER 10001
WORKDIR /home/crawlbus
ENTRYPOINT ["crawlbus"]
CMD ["--help"]
