"""A Flask application that knows nothing of Lightrun."""

import os

from flask import Flask
from shop import price

app = Flask(__name__)


@app.get("/")
def index():
    return {"pid": os.getpid(), "total": price(6)}
