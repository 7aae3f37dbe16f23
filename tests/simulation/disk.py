"""A machine's cache folder in memory, with the locks that show who is alive."""

from posixpath import basename, dirname


class Disk:
    def __init__(self, before_write, after_write):
        self.files = {}
        self.repositories = {}  # the object ids that each has, by name
        self.restarts = 0
        self.before_write, self.after_write = before_write, after_write
        self.root = Path(self, "/cache")

    def restart(self, random):
        """The machine lost power, and with it any number of the last writes."""
        self.restarts += 1
        for file in self.files.values():
            del file.content[random.randint(0, len(file.content)) :]
            file.is_signed = False


class File:
    def __init__(self, disk):
        self.content = bytearray()
        self.locked_by = None
        self.is_signed = False
        self._disk = disk

    def write(self, line):
        self._disk.before_write(self, line)
        self.content += line
        self._disk.after_write(line)

    def flush(self):
        pass

    def close(self):
        self.locked_by = None


class Path:
    """As much of pathlib as the runner uses on its cache."""

    def __init__(self, disk, text):
        self._disk, self._text = disk, text
        self.name = basename(text)

    def __truediv__(self, name):
        return Path(self._disk, f"{self._text}/{name}")

    def __str__(self):
        return self._text

    @property
    def parent(self):
        return Path(self._disk, dirname(self._text))

    @property
    def file(self):
        if not self.exists():
            raise FileNotFoundError(self._text)
        return self._disk.files[self._text]

    def exists(self):
        return self._text in self._disk.files

    def mkdir(self, **options):
        pass

    def with_name(self, name):
        return self.parent / name

    def glob(self, pattern):
        start, _, end = f"{self}/{pattern}".partition("*")
        return [
            Path(self._disk, text)
            for text in self._disk.files
            if text.startswith(start) and text.endswith(end)
        ]

    def open(self, mode):
        assert mode == "wb"
        self._disk.files[self._text] = File(self._disk)
        return self.file

    def read_bytes(self):
        return bytes(self.file.content)

    def read_text(self):
        return self.read_bytes().decode()

    def write_text(self, text):
        self.open("wb").content += text.encode()

    def with_suffix(self, suffix):
        return self.with_name(self.name + suffix)

    def rename(self, target):
        self._disk.files[str(target)] = self.file
        self.unlink()

    replace = rename

    def unlink(self, missing_ok=False):
        if not self._disk.files.pop(self._text, None) and not missing_ok:
            raise FileNotFoundError(self._text)


def lock(process, path):
    file = path.open("wb")
    file.locked_by = process
    return file


def is_abandoned(path):
    return path.exists() and (path.file.locked_by is None or path.file.locked_by.ended is not None)


def sign(file):
    file.is_signed = True


def is_original(path):
    return path.exists() and path.file.is_signed


def remove(folder):
    for path in folder.glob("*"):
        path.unlink()
