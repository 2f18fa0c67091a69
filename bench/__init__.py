"""The benchmarks' Python. Being imported first, this switches off the telemetry of the peers."""

import os

os.environ.update(ORT_DISABLE_TELEMETRY="1", OPENVINO_TELEMETRY_OPTOUT="1", HF_HUB_DISABLE_TELEMETRY="1")
