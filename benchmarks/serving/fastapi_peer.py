"""LightGBM behind FastAPI, tuned: rows come encoded, and no thread, log line or response model is in the way."""

import os

import lightgbm
import numpy as np
from fastapi import FastAPI
from fastapi.responses import JSONResponse
from pydantic import BaseModel

app, booster = FastAPI(), lightgbm.Booster(model_file=os.environ["TREES"])


class Rows(BaseModel):
    rows: list[list[float]]


@app.post("/predict")
async def predict(body: Rows) -> JSONResponse:
    return JSONResponse({"predictions": booster.predict(np.array(body.rows), num_threads=1).tolist()})
