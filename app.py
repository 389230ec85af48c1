"""Start the app: the same as `gnbias serve`, with the same options."""

import sys

from gnbias.cli.main import main

if __name__ == "__main__":
    main(["serve", *sys.argv[1:]])
