"""The link, co-citation and text measures as plain dense NumPy, sharing no code with kinrec."""

import numpy as np

LINKS = ("ic_raw", "ic_cosine", "ic_jaccard", "ic_pearson", "ic_rfavg", "ic_blend")
CO_CITATION = ("cc_raw", "cc_pearson", "cc_k50")
BY_TERMS = ("tfidf", "bm25", "pmra")
LEARNED = ("lsa", "topics", "som", "text_blend")


def link_counts(links):
    """The items and C, from a {(source, target): count} mapping."""
    items = sorted({item for pair, count in links.items() if count for item in pair})
    counts = np.zeros((len(items), len(items)))
    for (source, target), count in links.items():
        if count:
            counts[items.index(source), items.index(target)] = count
    return items, counts


def by_links(counts, measure, sizes=1):
    both = _off_diagonal(counts + counts.T)
    t = _or_one(counts.sum(axis=1))[:, None]
    factors = 1e6 * counts / (sizes * t)
    return _finished(
        {
            "ic_raw": lambda: both,
            "ic_cosine": lambda: both / np.sqrt(t * t.T),
            "ic_jaccard": lambda: both / _or_one(t + t.T - both),
            "ic_pearson": lambda: np.corrcoef(both),
            "ic_rfavg": lambda: (factors + factors.T) / 2,
            "ic_blend": lambda: cosines(both + np.eye(len(both))),
        }[measure]
    )


def by_co_citation(ratings, measure, min_support=1):
    """From a users × items matrix in which every item is liked."""
    liked = (ratings > 0).astype(float)
    together = _off_diagonal(liked.T @ liked)
    s = together.sum(axis=1)[:, None]

    def k50():
        expected = s * s.T / _or_one(s.sum() - s)
        return np.maximum(together - expected, together - expected.T) / np.sqrt(s * s.T)

    formulas = {"cc_raw": lambda: together, "cc_pearson": lambda: np.corrcoef(together)}
    scores = _finished(formulas.get(measure, k50))
    return scores * (together >= min_support) if min_support > 1 else scores


def term_counts(documents):
    """Documents × terms, from lists of terms."""
    terms = sorted({term for document in documents for term in document})
    return np.array([[document.count(term) for term in terms] for document in documents], float)


def by_text(f, measure, factors=100):
    df, length = (f > 0).sum(axis=0), f.sum(axis=1)[:, None]
    idf = np.maximum(0, np.log((len(f) - df + 0.5) / (df + 0.5)))
    log_weights = (1 + np.log(np.maximum(f, 1))) * (f > 0) * idf

    def latent(weights):
        shared = (weights / _norms(weights))[:, df > 1]
        return cosines(shared @ np.linalg.svd(shared, full_matrices=False)[2][:factors].T)

    def pmra():
        weights = (f > 0) * np.sqrt(idf) / (1 + (0.013 / 0.022) ** (f - 1) * np.exp(0.009 * length))
        return weights @ weights.T

    saturated = f * 3 / (f + 2 * (0.25 + 0.75 * length / length.mean()))
    return _finished(
        {
            "tfidf": lambda: cosines(f * idf),
            "bm25": lambda: (f > 0) @ (idf * saturated).T,
            "pmra": pmra,
            "lsa": lambda: latent(f * idf),
            "text_blend": lambda: (cosines(log_weights) + latent(log_weights)) / 2,
        }[measure]
    )


def cosines(rows):
    return (rows / _norms(rows)) @ (rows / _norms(rows)).T


def as_cells(items, scores):
    return {(items[i], items[j]): scores[i, j] for i, j in np.argwhere(scores > 0)}


def _norms(rows):
    return _or_one(np.linalg.norm(rows, axis=1))[:, None]


def _or_one(values):
    return np.where(values == 0, 1, values)


def _off_diagonal(matrix):
    return matrix * (1 - np.eye(len(matrix)))


def _finished(formula):
    with np.errstate(all="ignore"):
        scores = np.nan_to_num(formula(), posinf=0, neginf=0)
    return _off_diagonal(scores * (scores > 1e-12))
