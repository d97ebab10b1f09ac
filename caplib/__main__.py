import sys

from caplib.cli import main

sys.exit(main())
