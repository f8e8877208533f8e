"""Reading tables, comparing the two fits, choosing K, and reporting."""

from ..em.exports import lazy_exports

_MODULES = {
    "compare": "comparing",
    "select": "selection",
    "load": "storage",
    "read_table": "reading",
    "agreement": "classes",
    "Comparison": "result",
    "Finding": "findings",
}
__all__ = list(_MODULES)
__getattr__ = lazy_exports(__name__, _MODULES)
