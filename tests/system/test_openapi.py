"""The OpenAPI document against the route table, and against a real answer of every route."""

import contextlib
import json
import re

import jsonschema
import pytest
from api_tour import API, Client, tour
from fleet import Fleet
from product import ROOT
from webhooks import receive_webhooks

SCHEMAS = "collector/api/schemas"
TOUR = "tests/system/api_tour.py"
ANY_VIEW = f"GET {API}/views/{{name}}"  # each view has its own path too
OF_THE_REST = ("additionalProperties", "items")


class Document:
    def __init__(self, whole):
        self.whole, self.schemas = whole, whole["components"]["schemas"]
        self.operations = {
            f"{method.upper()} {path}": operation
            for path, item in whole["paths"].items()
            for method, operation in item.items()
        }

    def parts(self, schema):
        """The schema, and all that it is put together from."""
        yield schema
        if "$ref" in schema:
            yield from self.parts(self.schemas[schema["$ref"].rpartition("/")[2]])
        for part in schema.get("allOf", []) + schema.get("anyOf", []):
            yield from self.parts(part)

    def members(self, schema):
        return {k: v for part in self.parts(schema) for k, v in part.get("properties", {}).items()}

    def undescribed(self, schema, value, place):
        """Clients must accept new members, so the schemas do. Here each has to be described."""
        rest = next((p[k] for p in self.parts(schema) for k in OF_THE_REST if k in p), None)
        if rest is True:
            return
        if isinstance(value, list):
            for item in value:
                yield from self.undescribed(rest or {}, item, f"{place}[]")
        elif isinstance(value, dict):
            members = self.members(schema)
            for name, item in value.items():
                if name in members or rest:
                    yield from self.undescribed(members.get(name, rest), item, f"{place}.{name}")
                else:
                    yield f"{place}.{name} is in no schema of {SCHEMAS}"

    def faults(self, content, media_type, value):
        if media_type not in content:
            yield f"{SCHEMAS}/operations.json does not give it {media_type}"
        elif schema := content[media_type].get("schema"):
            name = schema["$ref"].rpartition("/")[2]
            rooted = {**schema, "components": self.whole["components"]}
            for error in jsonschema.Draft202012Validator(rooted).iter_errors(value):
                steps = ("[]" if isinstance(s, int) else f".{s}" for s in error.absolute_path)
                yield f"{name}{''.join(steps)}: {error.message[:300]}"
            yield from self.undescribed(schema, value, name)


@pytest.fixture(scope="module")
def toured(database, tmp_path_factory):
    with receive_webhooks() as hook, contextlib.ExitStack() as stack:
        fleet = Fleet(database, tmp_path_factory.mktemp("tour"), stack)
        yield fleet, tour(fleet, hook.url)


@pytest.fixture(scope="module")
def document(toured):
    return Document(Client(toured[0])("GET /openapi.json"))


def report_all(faults):
    faults = sorted(set(faults))
    if faults:
        pytest.fail("\n".join(faults), pytrace=False)


def test_every_route_is_described_and_toured(document, toured):
    described = json.loads((ROOT / SCHEMAS / "operations.json").read_text())
    succeeded = {f"{each.method} {each.route}" for each in toured[1] if each.status < 300}

    def faults():
        for route in described.keys() - document.operations.keys():
            yield f"{route} is in {SCHEMAS}/operations.json, but in no table of routes"
        for route, operation in document.operations.items():
            if route not in described:
                yield f'{route} lacks a line in {SCHEMAS}/operations.json, like {{"200": "Schema"}}'
            elif ("body" in described[route]) != (
                "description" in operation.get("requestBody", {})
            ):
                yield f'{route} needs both .body in its row and "body" in operations.json, or none'
            if route not in succeeded and route != ANY_VIEW:
                yield f"{route} lacks a call that succeeds in {TOUR}"

    report_all(faults())


def test_real_requests_and_answers_fit_their_schemas(document, toured):
    def faults(exchange, operation):
        status = str(exchange.status) if exchange.status < 300 else "default"
        content = operation["responses"].get(status, {}).get("content", {})
        for fault in document.faults(content, exchange.media_type, exchange.answer):
            yield f"answer {exchange.status}: {fault}"
        if exchange.status >= 300:
            return
        for name in exchange.query.keys() - {each["name"] for each in operation["parameters"]}:
            yield f"takes ?{name}, which its row does not list"
        if exchange.body is not None:
            sent = "application/" + ("json" if isinstance(exchange.body, dict) else "octet-stream")
            content = operation.get("requestBody", {}).get("content", {})
            yield from (f"body: {fault}" for fault in document.faults(content, sent, exchange.body))

    distinct = {repr(exchange): exchange for exchange in toured[1]}.values()
    report_all(
        f"{route} {fault}"
        for exchange in distinct
        for route in [f"{exchange.method} {exchange.route}"]
        for fault in faults(exchange, document.operations[route])
    )


def test_a_body_has_the_members_that_its_handler_takes(document, toured):
    """A handler that refuses an unknown member lists the known ones."""
    call, compared = Client(toured[0]), 0
    for route, operation in document.operations.items():
        schema = operation.get("requestBody", {}).get("content", {}).get("application/json", {})
        if "schema" not in schema or "admin" not in (operation["x-roles"] or ["admin"]):
            continue
        names = ["0" * 20] * route.count("{")
        body = {"unheard_of": 1} | ({"bytes": 1, "sha256": "0" * 64} if "upload" in route else {})
        hint = call(route.replace(API, ""), *names, body=body, status=400).get("hint", "")
        if hint.startswith("it takes "):
            members = document.members(schema["schema"]).items()
            listed = {k for k, v in members if "From a host" not in v.get("description", "")}
            assert set(hint.removeprefix("it takes ").split(", ")) == listed, route
            compared += 1
    assert compared >= 11


def test_the_document_is_whole(document):
    for schema in document.schemas.values():
        jsonschema.Draft202012Validator.check_schema(schema)
    referred = set(re.findall(r'"#/components/schemas/(\w+)"', json.dumps(document.whole)))
    assert referred == document.schemas.keys()
    files = [path for path in (ROOT / SCHEMAS).iterdir() if path.name != "operations.json"]
    defined = [name for path in files for name in json.loads(path.read_text())]
    assert sorted(defined) == sorted(document.schemas), "two files define one name"

    ids = [operation["operationId"] for operation in document.operations.values()]
    assert len(ids) == len(set(ids))
    for route, operation in document.operations.items():
        names = [(each["in"], each["name"]) for each in operation["parameters"]]
        assert len(names) == len(set(names)), f"{route} has a parameter twice"


def test_the_checker_notices_what_is_wrong(document):
    content = document.operations[f"GET {API}/labels"]["responses"]["200"]["content"]
    wrong = {"labels": [{"name": 7, "values": 1, "colour": "red"}]}
    assert sorted(document.faults(content, "application/json", wrong)) == [
        f"LabelNames.labels[].colour is in no schema of {SCHEMAS}",
        "LabelNames.labels[].name: 7 is not of type 'string'",
        "LabelNames.labels[]: 'captures' is a required property",
    ]
