"""Find a class's problem sets, each with its editable master and its recorded one."""

from dataclasses import dataclass
from pathlib import Path

from course.errors import CourseError
from course.masters import Master, question, read_master
from course.migration import migrate_set
from course.records import MasterRecord, get_record_path, has_changed, load_record
from course.release import get_release_path, issued

PUBLIC_MASTERS = Path("assignments/source")


@dataclass(frozen=True)
class ProblemSet:
    """One set of one class. `masters_option` is the value of MASTERS=, if it was given."""

    name: str
    class_directory: Path
    masters_option: Path | None

    @property
    def grades_directory(self) -> Path:
        return self.class_directory / "grades" / self.name

    @property
    def is_released(self) -> bool:
        return get_release_path(self.class_directory, self.name).exists()

    @property
    def is_recorded(self) -> bool:
        return get_record_path(self.class_directory, self.name).exists()

    def find_exports(self) -> list[Path]:
        names = (self.name, f"{self.name}.zip")
        return [path for n in names if (path := self.class_directory / "submitted" / n).exists()]

    def _get_known_directory(self) -> str:
        """Return MASTERS=, or else the directory that the set was released from, or else ""."""
        if self.masters_option:
            return str(self.masters_option.resolve())
        if self.is_recorded:
            return load_record(self.class_directory, self.name).masters_directory
        return ""

    def _locate_source(self) -> Path:
        directory = Path(self._get_known_directory() or PUBLIC_MASTERS)
        return directory / self.name / f"{self.name}.ipynb"

    def read_source(self, *, must_be_known: bool = False) -> tuple[Master, str]:
        """Return the master that the instructor edits, and its masters directory."""
        if must_be_known and not self._get_known_directory():
            raise CourseError(f"say where the master of {self.name} is, with MASTERS=")
        path = self._locate_source()
        if not path.exists():
            raise CourseError(f"there is no master at {path}. Give its directory with MASTERS=")
        return read_master(path), str(path.parents[1])

    def open_record(self) -> MasterRecord:
        """Return the master as it was released, upgrading a version 1 set first."""
        if self.is_recorded:
            return load_record(self.class_directory, self.name)
        release = issued(self.class_directory, self.name)
        master, directory = self.read_source() if self._locate_source().exists() else (None, "")
        return migrate_set(self.class_directory, release, master, directory)

    def report_edit(self, record: MasterRecord, command: str, option: str) -> None:
        """Print how to adopt the editable master, if it differs from the recorded one."""
        path = self._locate_source()
        try:
            if not path.exists() or not has_changed(
                record.master.notebook, read_master(path).notebook
            ):
                return
        except CourseError as error:  # An unfinished edit does not hold up the class.
            print(f"Warning: {error}")
        needs_option = self.masters_option or not record.masters_directory
        masters = f" MASTERS={path.parents[1]}" if needs_option else ""
        print(
            f"{path} differs from the master that was released, which the class still uses. "
            f"To adopt it, run: {command} SET={self.name}{masters} {option}=1"
        )


def find_sets(class_directory: Path, masters: Path | None, name: str | None) -> list[ProblemSet]:
    """Return the sets that have a master or were released, or the one that `name` begins."""
    directory = masters or PUBLIC_MASTERS
    available = {path.stem for path in directory.glob("*/*.ipynb") if path.stem == path.parent.name}
    released = {path.parent.name for path in class_directory.glob("release/*/release.json")}
    if not available and (masters or not released):
        raise CourseError(f"{directory} holds no master: expected {directory}/<set>/<set>.ipynb")
    names = sorted(available if masters else available | released)
    if name is not None:
        known = sorted(available | released)
        matches = [n for n in known if n == name] or [n for n in known if question(n) == name]
        # A private set may share its first word with a public one that the class does not use.
        names = [n for n in matches if n in (available if masters else released)] or matches
        if len(names) != 1:
            raise CourseError(f"SET={name} must be one of: {', '.join(known)}")
    return [ProblemSet(each, class_directory, masters) for each in names]
