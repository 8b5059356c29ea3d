"""The README's chart: how many times as fast as its peer each path is."""

from html import escape

_DATA = {"ml-1m": "MovieLens 1M", "films": "films", "shop": "shop", "skewed": "skewed"}
_WIDTH, _LEFT, _RIGHT, _LINE = 740, 230, 60, 22
_STYLE = "text{font:13px system-ui,sans-serif;fill:#1f2933}.head{font-weight:600}"


def _groups(figures):
    yield (
        "Neighbourhoods, against the fastest of similaripy, implicit and sparse_dot_topn",
        [
            (f"{_DATA[row['data']]}, {row['rows']}s", row["times_best_peer"])
            for row in figures.get("neighbours", ())
            if "data" in row
        ],
    )
    yield (
        "GET /recommend, against implicit behind FastAPI",
        [
            (
                f"{_DATA[row['data']]}, by {'items' if 'method=item' in row['path'] else 'users'}",
                row["times_peer"],
            )
            for row in figures.get("requests", ())
            if row["path"].startswith("/recommend")
        ],
    )
    sizes = {1: "POST of one", 1000: "POST of 1,000"}
    yield (
        "Durable writes, against an HSET per rating",
        [
            (f"{_DATA[row['data']]}, {sizes[row['batch']]}", row["times_peer"])
            for row in figures.get("writes", ())
        ]
        + [
            (f"{_DATA[row['data']]}, import", row["times_peer"])
            for row in figures.get("commands", ())
            if row["command"] == "import"
        ],
    )


def draw(figures):
    groups = [(title, bars) for title, bars in _groups(figures) if bars]
    unit = (_WIDTH - _LEFT - _RIGHT) / max(ratio for _, bars in groups for _, ratio in bars)
    parts, y = [], 0
    for title, bars in groups:
        y += _LINE + 10
        parts.append(f'<text class="head" x="16" y="{y}">{escape(title)}</text>')
        top = y + 6
        for label, ratio in bars:
            y += _LINE
            length = round(ratio * unit)
            parts += [
                f'<text x="{_LEFT - 10}" y="{y}" text-anchor="end">{escape(label)}</text>',
                f'<rect x="{_LEFT}" y="{y - 12}" width="{length}" height="15" fill="#3b82c4"/>',
                f'<text x="{_LEFT + length + 6}" y="{y}">{ratio:.1f}&#215;</text>',
            ]
        parts.append(f'<path d="M{_LEFT + unit:.0f} {top}V{y + 7}" stroke="#1f2933"/>')
    y += _LINE + 2
    parts.append(f'<text x="{_LEFT + unit:.0f}" y="{y}" text-anchor="middle">the peer</text>')
    head = f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{y + 14}">'
    ground = '<rect width="100%" height="100%" fill="#fff"/>'
    return "\n".join([head, f"<style>{_STYLE}</style>", ground, *parts, "</svg>\n"])
