import ast
from collections import Counter
from pathlib import Path

import unbend


def test_no_two_classes_share_a_name():
    names = Counter(
        node.name
        for path in Path(unbend.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.ClassDef)
    )
    assert len(names) > 100
    assert [name for name, count in names.items() if count > 1] == []
