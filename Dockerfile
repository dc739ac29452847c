# Serves an ONNX export that is mounted at /model. See docs/deploying.md.
FROM python:3.11-slim AS build
WORKDIR /source
RUN python -m venv --without-pip /opt/jeva
COPY requirements-runtime.txt .
RUN pip --python /opt/jeva/bin/python install -r requirements-runtime.txt
COPY . .
RUN pip --python /opt/jeva/bin/python install --no-deps .

FROM python:3.11-slim
COPY --from=build /opt/jeva /opt/jeva
ENV PATH=/opt/jeva/bin:$PATH
USER nobody
EXPOSE 8000
ENTRYPOINT ["jeva"]
CMD ["serve", "/model", "--host", "0.0.0.0"]
