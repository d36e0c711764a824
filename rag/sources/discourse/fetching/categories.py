"""A forum's categories, by id."""

import itertools

from rag.sources import fields
from rag.sources.discourse.fetching.client import ForumClient
from rag.sources.fields import Json


def all_categories(client: ForumClient) -> dict[int, Json]:
    reply = client.get("/site.json")
    if not fields.flag((reply.json() or {}).get("lazy_load_categories")):
        return _by_id(client.expect_json("/site.json", reply, "categories"))
    # With lazy loading, /site.json lacks most categories, and the list lacks most subcategories.
    found = _listed(client, "")
    waiting = list(found)
    while waiting:
        parent = waiting.pop()
        children = found[parent].get("subcategory_ids")
        if isinstance(children, list) and not found.keys() >= set(map(fields.positive, children)):
            listed = _listed(client, f"&parent_category_id={parent}")
            waiting += sorted(listed.keys() - found.keys())
            found |= listed
    return found


def _listed(client: ForumClient, query: str) -> dict[int, Json]:
    found: dict[int, Json] = {}
    for number in itertools.count(1):
        path = f"/categories.json?page={number}{query}"
        page = _by_id(client.expect_json(path, client.get(path), "category_list")["category_list"])
        if page.keys() <= found.keys():
            break
        found |= page
    return found


def _by_id(holder: object) -> dict[int, Json]:
    listed = fields.objects(holder.get("categories")) if isinstance(holder, dict) else []
    return {id_: item for item in listed if (id_ := fields.positive(item.get("id")))}
