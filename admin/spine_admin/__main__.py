"""`python -m spine_admin` is the `spinenode` command of this very interpreter."""

from spine_admin.cli.main import main

main()
