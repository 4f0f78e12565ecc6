"""Each stage beside its peers: `make bench`."""

import tetra_study  # noqa: F401  (it turns ONNX Runtime's telemetry off, before a peer imports that)
