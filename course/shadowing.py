"""Keep a student's variables from shadowing the builtins and imports of the master's cells.

The student's names stay in place, since the student's own functions may need them.
"""

import ast
import builtins
import symtable

from IPython.core.inputtransformer2 import TransformerManager

# The compiler recognises `super` by its name, so it cannot have an alias.
BUILTINS = frozenset(name for name in vars(builtins) if name[0] != "_" and name != "super")


def _to_python(source: str) -> str:
    """Translate IPython's magics. A cell that is not valid Python gives ""."""
    python: str = TransformerManager().transform_cell(source)  # type: ignore[no-untyped-call]
    try:
        symtable.symtable(python, "<cell>", "exec")
    except SyntaxError:
        return ""
    return python


def _list_bound_names(table: symtable.SymbolTable, *, nested: bool) -> set[str]:
    names = {symbol.get_name() for symbol in table.get_symbols() if symbol.is_local()}
    children = table.get_children() if nested else []
    return names.union(*(_list_bound_names(child, nested=True) for child in children))


def find_bound_names(source: str, *, nested: bool = False) -> set[str]:
    """Return the cell's global variables and, if `nested`, its local variables too."""
    table = symtable.symtable(_to_python(source), "<cell>", "exec")
    return _list_bound_names(table, nested=nested)


def alias_builtins(source: str, master_globals: set[str]) -> str:
    """Import under an alias each builtin that the cell uses and the master does not rebind.

    An alias is an ordinary global, so numba can still compile the cell's functions.
    """
    tree = ast.parse(_to_python(source))
    names = BUILTINS - master_globals - find_bound_names(source, nested=True)
    uses = [node for node in ast.walk(tree) if isinstance(node, ast.Name) and node.id in names]
    aliases = ", ".join(sorted({f"{node.id} as _builtin_{node.id}" for node in uses}))
    for node in uses:
        node.id = f"_builtin_{node.id}"
    return f"from builtins import {aliases}\n{ast.unparse(tree)}" if uses else source


def extract_imports(source: str) -> str:
    """Return the cell's top-level import statements."""
    statements = ast.parse(_to_python(source)).body
    return "\n".join(
        ast.unparse(s) for s in statements if isinstance(s, ast.Import | ast.ImportFrom)
    )
