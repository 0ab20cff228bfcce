import sys

from probabstract.cli import main

sys.exit(main())
