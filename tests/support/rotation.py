"""A log writer that rotates in each of the ways that real ones do."""

import gzip
import os
import shutil


class Writer:
    """Rotates to PATH.1 as logrotate does if `numbered`, else to PATH.TIME as the kubelet does."""

    def __init__(self, path, numbered=True, append=True, keep=None):
        self.path, self._numbered, self._append, self._keep = path, numbered, append, keep
        self.rotations = 0
        self._open()

    def _open(self):
        self._fd = os.open(self.path, os.O_WRONLY | os.O_CREAT | os.O_APPEND * self._append)

    def write(self, data):
        os.write(self._fd, data)

    def close(self):
        os.close(self._fd)

    def siblings(self):
        """Oldest first."""
        found = self.path.parent.glob(f"{self.path.name}.*")
        if self._numbered:
            return sorted(found, key=lambda path: -int(self._suffix(path)))
        return sorted(found)

    def _suffix(self, path):
        return path.name.removeprefix(f"{self.path.name}.").removesuffix(".gz")

    def _make_room(self):
        self.rotations += 1
        for old in self.siblings()[: -self._keep if self._keep else 0]:
            old.unlink()
        if not self._numbered:
            return f"{self.path}.20270102-{self.rotations:06}"
        for old in self.siblings():
            old.rename(f"{self.path}.{int(self._suffix(old)) + 1}{'.gz' * (old.suffix == '.gz')}")
        return f"{self.path}.1"

    def rename(self, last_words=b""):
        self.path.rename(self._make_room())
        self.path.touch()
        self.write(last_words)
        self.close()
        self._open()

    def copy_and_truncate(self):
        shutil.copyfile(self.path, self._make_room())
        os.truncate(self.path, 0)

    def compress(self):
        for old in self.siblings():
            if old.suffix != ".gz":
                with gzip.open(f"{old}.gz", "wb", compresslevel=1) as packed:
                    packed.write(old.read_bytes())
                old.unlink()
