"""Writing YAML that means to kubectl what it meant to us."""

from contextlib import suppress

import yaml

from .values import plain


def to_yaml(content: object, *, compact: bool = False) -> str:
    """With `compact`, a list or a mapping of scalars stands on one line."""
    style = None if compact else False
    return yaml.dump(content, Dumper=_Dumper, sort_keys=False, default_flow_style=style, width=100)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.Node:
        """Quoted wherever Kubernetes would read something else, as it does `1e3` and `y`."""
        style = '"'
        with suppress(ValueError):
            style = "" if plain(text) == text else style
        return self.represent_scalar("tag:yaml.org,2002:str", text, style or None)


_Dumper.add_representer(str, _Dumper.represent_text)
