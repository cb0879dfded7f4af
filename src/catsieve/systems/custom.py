"""A System that the user has written in Python."""

import hashlib
import importlib.util
import inspect
import sys
import traceback
from typing import Any, Literal

from pydantic import Field

from catsieve.config import Section, UserPath
from catsieve.errors import InputError, nearest
from catsieve.systems.base import System

REQUIRED = ("groups", "count", "candidates", "candidate", "examples", "recipe", "identify", "describe")


class CustomConfig(Section):
    kind: Literal["python"] = "python"
    file: UserPath
    name: str = Field(alias="class")
    options: dict[str, Any] = Field(default_factory=dict)
    """Keyword arguments of the class."""

    def build(self) -> System:
        """Run the file and make its System."""
        if not self.file.is_file() or self.file.suffix != ".py":
            raise InputError(f"file: {self.file} is not a Python file. Give its path from the campaign folder.")
        source = self.file.read_bytes()
        digest = hashlib.sha256(source).hexdigest()[:12]
        spec = importlib.util.spec_from_file_location(f"catsieve_user_{digest}", self.file)
        assert spec is not None
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        try:
            # Compiled here because Python's own cache can miss an edit made within the second.
            exec(compile(source, self.file, "exec"), vars(module))
            system = self._class_in(vars(module))(**self.options)
        except InputError:
            raise
        except Exception as error:
            lines = [
                frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(self.file)
            ]
            place = f"{self.file}, line {lines[-1]}" if lines else self.file
            raise InputError(f"{place}: {type(error).__name__}: {error}. Correct the file or its options.") from error
        return system

    def _class_in(self, names: dict[str, Any]) -> type[System]:
        classes = {name: value for name, value in names.items() if inspect.isclass(value) and value is not System}
        if self.name not in classes:
            raise InputError(f"class: {self.file} has no class '{self.name}'. {nearest(self.name, classes)}")
        found: Any = classes[self.name]
        if System not in found.__mro__:
            raise InputError(f"{self.file}: make {self.name} a subclass of catsieve.systems.base.System.")
        if missing := [method for method in REQUIRED if getattr(found, method) is getattr(System, method)]:
            raise InputError(f"{self.file}: {self.name} lacks {', '.join(missing)}. Add each as a method.")
        return found
