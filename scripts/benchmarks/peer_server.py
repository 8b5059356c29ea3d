"""What kinrec is measured against: stock FastAPI routes over implicit, and over Redis hashes.

The routes are `async def`, which spares them the thread pool and is the faster way to write them.
"""

import argparse
import gc

import redis.asyncio
import uvicorn
from fastapi import FastAPI
from implicit.nearest_neighbours import CosineRecommender
from pydantic import BaseModel

from scripts.benchmarks import datasets

parser = argparse.ArgumentParser()
parser.add_argument("--data")
parser.add_argument("--redis")
parser.add_argument("--port", type=int)
arguments = parser.parse_args()

if arguments.data:
    ratings = datasets.load(arguments.data).astype("float64")
    model = CosineRecommender(K=50)
    model.fit(ratings, show_progress=False)
if arguments.redis:
    client = redis.asyncio.from_url(arguments.redis)
app = FastAPI()


class Rating(BaseModel):
    user: int
    item: int
    rating: float = 1


@app.get("/recommend/{user}")
async def recommend(user: int, n: int = 10):
    items, scores = model.recommend(user, ratings[user], N=n)
    pairs = zip(items.tolist(), scores.tolist(), strict=True)
    return {"user": user, "items": [{"item": item, "score": score} for item, score in pairs]}


@app.post("/ratings")
async def rate(body: Rating | list[Rating]):
    if isinstance(body, Rating):
        await client.hset(f"user:{body.user}", body.item, body.rating)
        return {"accepted": 1}
    async with client.pipeline(transaction=False) as pipeline:
        for one in body:
            pipeline.hset(f"user:{one.user}", one.item, one.rating)
        await pipeline.execute()
    return {"accepted": len(body)}


@app.get("/empty/{number}")
async def empty(number: int):
    return {}


gc.freeze()
uvicorn.run(app, port=arguments.port, log_level="warning", access_log=False)
