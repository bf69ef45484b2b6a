import sys

from myops.cli import main

sys.exit(main(sys.argv[1:]))
