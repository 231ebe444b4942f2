"""Telling a network share from a local disk."""

import os
import re
from pathlib import Path

NETWORK_FILE_SYSTEMS = {
    *("nfs", "nfs4", "cifs", "smb3", "afs", "ceph", "lustre", "gpfs", "beegfs"),
    *("fuse.sshfs", "fuse.glusterfs"),
}


def read_mounts() -> str:
    """Return Linux's table of mounts, or an empty text on other systems."""
    try:
        return os.fsdecode(Path("/proc/self/mounts").read_bytes())
    except OSError:
        return ""


def network_file_system(path: Path, mounts: str) -> str | None:
    """Return the type of the network file system that holds this resolved path, if one does."""
    kinds = {
        _unescaped(fields[1]): fields[2] for line in mounts.split("\n") if (fields := line.split(" "))[2:]
    }
    nearest = next((kinds[str(place)] for place in (path, *path.parents) if str(place) in kinds), None)
    return nearest if nearest in NETWORK_FILE_SYSTEMS else None


def _unescaped(folder: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda octal: chr(int(octal[1], 8)), folder)
