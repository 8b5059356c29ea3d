"""Why an item is, or is not, among a user's recommendations."""

from dataclasses import replace
from functools import partial

import numpy as np

from kinrec.ranking.weighted_sum import NOTHING, Ranked
from kinrec.serving.context import Answer, Context
from kinrec.serving.listing import NEIGHBOURS, Listing
from kinrec.serving.lists import known_item
from kinrec.serving.person import Person
from kinrec.serving.queries import WhyQuery
from kinrec.serving.scoring import Scoring, score


def why(context: Context, user: str, query: WhyQuery) -> Answer:
    """The first reason that applies, in the order in which a list applies them."""
    row, person = known_item(context.state, query.item), Person.stored(context.state.matrix, user)
    scoring = score(context, person, query)
    barred = person.barred(query.include_seen) if person else NOTHING.rows
    listing = Listing(context, query.model_copy(update={"explain": True}), barred)
    itself, sieve = np.array([row], np.uint32), listing.sieve
    if row in barred:
        verdict: Answer = {"reason": "seen"}
    elif not replace(sieve, conditions=(), only=None).passes(itself)[0]:
        verdict = {"reason": "hidden"}
    elif row in listing.excluded or not sieve.passes(itself)[0]:
        verdict = {"reason": "filtered"}
    else:
        verdict = _place(context, listing, scoring, row)
    return {"user": user, "item": query.item, "stale": scoring.stale} | verdict


def _place(context: Context, listing: Listing, scoring: Scoring, row: int) -> Answer:
    if not scoring.evidence:
        return {"reason": "no_evidence"}
    source = partial(listing.from_evidence, scoring.evidence)
    everything = source(listing.sieve, listing.excluded, len(context.state.matrix.items))
    places = np.flatnonzero(everything.rows == row)
    if not len(places):
        return {"reason": "no_evidence"}
    # A cap per category can only move it up, or turn it away.
    runs = listing.select([(NEIGHBOURS, source)], int(places[0]) + 1)
    capped = np.flatnonzero(np.concatenate([run.rows for _, run in runs]) == row)
    if not len(capped):
        return {"reason": "filtered"}
    run = Ranked(everything.rows[places], everything.scores[places])
    (entry,) = listing.entries(NEIGHBOURS, run, scoring)
    return {"reason": "ranked", "rank": int(capped[0]) + 1} | entry
