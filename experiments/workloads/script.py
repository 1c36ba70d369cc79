"""Requests of the kind that a web application serves, for ever.  Each ends in one getppid()."""
import dataclasses
import heapq
import json
import os
import re
import string
import textwrap
import urllib.parse

PAGE = string.Template("<li id=$number>$name: $total</li>")
WORD = re.compile(r"[a-z]+\d")


@dataclasses.dataclass(order=True)
class Order:
    total: float
    name: str
    number: int


def serve(number):
    query = urllib.parse.parse_qs(f"user=u{number}&page={number % 7}&sort=total")
    orders = [Order((number * i) % 97 / 4, f"item{i}", i) for i in range(8)]
    page = "".join(PAGE.substitute(vars(order)) for order in heapq.nsmallest(4, orders))
    reply = json.loads(json.dumps({"query": query, "words": WORD.findall(page)}))
    try:
        return reply["missing"]
    except KeyError:
        return textwrap.shorten(page, 60)


for request in range(1 << 62):
    serve(request)
    os.getppid()
