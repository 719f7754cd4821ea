"""The schemas that `--schema` and `--schema-registry` give, as one source for encoders."""

import re
from collections.abc import Sequence
from pathlib import Path

from streamcode.codec.records.schemas.table import compile_schema
from streamcode.errors import OptionError
from streamcode.service.schemas.registry import Registry

_WITH_ID = re.compile(r"([0-9]{1,10})=(.+)", re.DOTALL)
_IMPORT = re.compile(r"""^\s*import\s+(?:public\s+|weak\s+)?["']([^"']+)["']""", re.MULTILINE)


class Catalog:
    """Gives the schemas in `files`, each `FILE` or `ID=FILE`, and asks the `registry` for other ids."""

    def __init__(self, files: Sequence[str] = (), registry: Registry | None = None) -> None:
        self._registry = registry
        self._files: dict[int | None, list[str]] = {}
        for given in files:
            match = _WITH_ID.fullmatch(given)
            schema_id, path = (int(match[1]), match[2]) if match else (None, given)
            if schema_id in self._files:
                which = "without an id" if schema_id is None else f"with the id {schema_id}"
                raise OptionError(f"--schema is given twice {which}; write each as ID=FILE")
            self._files[schema_id] = read_schema(Path(path))

    def get(self, schema_id: int | None, /) -> list[str] | None:
        if schema_id in self._files or schema_id is None or self._registry is None:
            return self._files.get(schema_id)
        return self._registry.get(schema_id)


def read_schema(path: Path) -> list[str]:
    """Read a schema, and the `.proto` files that it imports from its own folder or one above."""
    paths, texts = [path.resolve()], []
    try:
        for each in paths:
            texts.append(each.read_text(encoding="utf-8-sig"))
            for name in _IMPORT.findall(texts[-1]):
                found = next((folder / name for folder in each.parents if (folder / name).is_file()), None)
                paths += [found.resolve()] if found and found.resolve() not in paths else []
        compile_schema(texts)
    except (OSError, UnicodeDecodeError, OptionError) as error:
        raise OptionError(f"--schema {path}: {getattr(error, 'strerror', None) or error}") from None
    return texts
