"""Run `scintra` with other limits or pauses, which CONSTANTS gives as {"module.NAME": value}.

A worker process imports this file again, so they hold there too.
"""

import json
import os
from unittest.mock import patch

from scintra.cli import main

for name, value in json.loads(os.environ["CONSTANTS"]).items():
    patch(f"scintra.{name}", value).start()

if __name__ == "__main__":
    main()
