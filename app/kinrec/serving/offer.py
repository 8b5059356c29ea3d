"""Which measures a request can name, and which of them can answer now."""

from kinrec.data.vocabulary import EASE
from kinrec.neighbours.specs import MEASURE_NAMES, methods_of
from kinrec.neighbours.table import table_name
from kinrec.serving.context import Answer, Context


def measures_on_offer(context: Context) -> Answer:
    measures = [_describe(context, name) for name in MEASURE_NAMES]
    return {"measure": context.settings.measure, "stale": False, "measures": measures}


def _describe(context: Context, name: str) -> Answer:
    methods = methods_of(name)
    built = [method for method in methods if table_name(name, method) in context.state.tables]
    return {
        "measure": name,
        "methods": methods,
        "built": built,
        "ready": bool(built) or name != EASE,
    }
