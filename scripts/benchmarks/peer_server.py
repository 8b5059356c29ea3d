"""What kinrec is measured against: implicit's cosine recommender behind a stock FastAPI route.

The routes are `async def`, which spares them the thread pool and is the faster way to write them.
"""

import argparse
import gc

import uvicorn
from fastapi import FastAPI
from implicit.nearest_neighbours import CosineRecommender

from scripts.benchmarks import datasets

parser = argparse.ArgumentParser()
parser.add_argument("shape")
parser.add_argument("--port", type=int)
arguments = parser.parse_args()

ratings = datasets.load(arguments.shape).astype("float64")
model = CosineRecommender(K=50)
model.fit(ratings, show_progress=False)
app = FastAPI()


@app.get("/recommend/{user}")
async def recommend(user: int, n: int = 10):
    items, scores = model.recommend(user, ratings[user], N=n)
    pairs = zip(items.tolist(), scores.tolist(), strict=True)
    return {"user": user, "items": [{"item": item, "score": score} for item, score in pairs]}


@app.get("/empty/{number}")
async def empty(number: int):
    return {}


gc.freeze()
uvicorn.run(app, port=arguments.port, log_level="warning", access_log=False)
