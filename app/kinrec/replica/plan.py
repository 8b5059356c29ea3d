"""Which tables the settings ask for."""

from dataclasses import replace

from kinrec.data.vocabulary import METHODS, Method
from kinrec.neighbours.table import TableSpec
from kinrec.replica.state import State
from kinrec.settings import Settings


def default_spec(settings: Settings, measure: str, method: Method) -> TableSpec:
    return TableSpec(measure, method, settings.k, settings.min_support)


def unbuilt_specs(state: State, settings: Settings) -> list[TableSpec]:
    """The configured measure's missing tables, and tables that a changed setting outdates."""
    configured = (default_spec(settings, settings.measure, method) for method in METHODS)
    specs = [spec for spec in configured if spec.name not in state.tables]
    for table in state.tables.values():
        spec = table.spec
        # A setting left at its default says nothing against a table that was built with another.
        if "k" in settings.model_fields_set and not spec.k_is_fixed:
            spec = replace(spec, k=settings.k)
        if "min_support" in settings.model_fields_set and spec.method == "item":
            spec = replace(spec, min_support=settings.min_support)
        if spec != table.spec:
            specs.append(spec)
    return specs
