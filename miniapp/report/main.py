"""What the tributary-report launcher runs. Python puts this folder, and so the package, on its path."""

import sys

from tributary_report.cli import main

sys.exit(main(sys.argv[1:]))
