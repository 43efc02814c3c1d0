import sys

from turnwise._command import main

sys.exit(main())
