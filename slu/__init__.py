"""Voice-command models that abstain instead of guessing.

Importing any part of the package turns off its libraries' telemetry. Stored models bundle this module too.
"""

import os

# The libraries read these variables when they are imported, and child processes inherit them.
TELEMETRY_OPT_OUTS = {
    "ORT_DISABLE_TELEMETRY": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}
os.environ.update({name: value for name, value in TELEMETRY_OPT_OUTS.items() if not os.environ.get(name)})
