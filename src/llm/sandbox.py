"""Runs inside the sandbox: unpacks the working folder, runs the analysis, and packs the folder up again.

The folder is a memory disk of fixed size. All that reaches the study's disk is one archive, whose size is limited here.
"""

import os
import resource
import shutil
import subprocess
import sys
import tarfile

ARCHIVE_BYTES = 272 << 20  # A full folder, and the archive's own records.
LIMITS = {
    resource.RLIMIT_AS: 2 << 30,
    resource.RLIMIT_FSIZE: ARCHIVE_BYTES,
    resource.RLIMIT_NPROC: 32,
    resource.RLIMIT_CORE: 0,
}
NOT_KEPT = 111  # The host knows this exit code.


def unpack() -> None:
    if os.path.exists("/earlier.tar"):
        with tarfile.open("/earlier.tar") as archive:
            # Whatever it holds, nothing outside the sandbox can be written from here.
            archive.extraction_filter = lambda member, _: member
            archive.extractall(".")
    elif os.path.isdir("/earlier"):
        shutil.copytree("/earlier", ".", symlinks=True, dirs_exist_ok=True)


def main() -> int:
    # Hard limits cannot be raised again by the code that follows.
    for limit, value in LIMITS.items():
        resource.setrlimit(limit, (value, value))
    try:
        unpack()
    except (OSError, tarfile.TarError) as error:
        print(f"some earlier files could not be restored: {error}", file=sys.stderr)
    failed = subprocess.call([sys.executable, "-u", "/data/analysis.py"]) != 0
    try:
        with tarfile.open("/kept.tar", "w") as archive:
            archive.add(".")
    except (OSError, tarfile.TarError):
        return NOT_KEPT
    return int(failed)


sys.exit(main())
