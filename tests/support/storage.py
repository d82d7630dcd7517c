"""Disks that fill up or fail, through the libraries in tests/end_to_end."""

from support.programs import BUILD


def preloading(library):
    return {
        "LD_PRELOAD": BUILD / "tests" / "lib" / f"lib{library}.so",
        "ASAN_OPTIONS": "detect_leaks=0:verify_asan_link_order=0",
    }


class Quota:
    """A limit on the bytes in a folder, for the programs that are started with `env`."""

    def __init__(self, folder):
        self.file = folder.with_suffix(".quota")
        self.env = preloading("disk_quota") | {
            "QUOTA_FOLDER": folder.resolve(),
            "QUOTA_FILE": self.file,
        }

    def set(self, limit):
        draft = self.file.with_suffix(".draft")
        draft.write_text(f"{int(limit)}\n")
        draft.replace(self.file)

    def lift(self):
        self.file.unlink(missing_ok=True)


def bytes_in(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
