"""An aiohttp shop with a route for each fault: aiohttp_shop.py PORT PEER"""

import importlib
import sys
import urllib.request
from typing import Any, AsyncIterator

aiohttp: Any = importlib.import_module("aiohttp")
web: Any = importlib.import_module("aiohttp.web")
opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
PEER = sys.argv[2]


async def list_items(_: Any) -> Any:
    return web.json_response([{"name": f"item {number}", "price": number * 7919 % 101} for number in range(300)])


def fetch_rates() -> None:
    opener.open(f"{PEER}/300").read()


async def convert(request: Any) -> Any:
    fetch_rates()
    return await list_items(request)


async def check_stock(request: Any) -> Any:
    async with request.app["session"].get(f"{PEER}/400") as answer:
        await answer.read()
    return await list_items(request)


async def keep_session(application: Any) -> AsyncIterator[None]:
    async with aiohttp.ClientSession() as application["session"]:
        yield


shop = web.Application()
shop.cleanup_ctx.append(keep_session)
shop.add_routes([web.get("/", list_items), web.get("/convert", convert), web.get("/stock", check_stock)])
web.run_app(shop, host="127.0.0.1", port=int(sys.argv[1]), print=None)
