import sys

from crawlbus.cli.app import main

if __name__ == "__main__":
    sys.exit(main())
