"""JSON Schema and OpenAPI as facts for a pin. Titles and descriptions are prose, and left out."""

import json

_PROSE = {"title", "description", "examples"}
_LIMITS = {
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
    *("minLength", "maxLength", "minItems", "maxItems", "pattern"),
}


def openapi_facts(document):
    models = document["components"]["schemas"]
    sent, received = [], []
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            route = f"{method.upper()} {path}"
            yield f"{route} | is {operation['operationId']}"
            for parameter in operation.get("parameters", ()):
                name = f"{parameter['in']} {parameter['name']}"
                if parameter.get("required"):
                    yield f"{route} | needs {name}"
                sent.append(parameter["schema"])
                yield from _value_facts(f"{route} {name}", parameter["schema"], sent=True)
            body = operation.get("requestBody", {})
            if body.get("required"):
                yield f"{route} | needs a body"
            for media, content in body.get("content", {}).items():
                sent.append(schema := content.get("schema", {}))
                yield from _value_facts(f"{route} body {media}", schema, sent=True)
            for status, reply in operation["responses"].items():
                if status.startswith("2"):
                    yield f"{route} | answers {status}"
                for media, content in reply.get("content", {}).items():
                    received.append(schema := content.get("schema", {}))
                    if status.startswith("2"):
                        yield from _value_facts(f"{route} {status} {media}", schema, sent=False)
    for schemas, is_sent in ((sent, True), (received, False)):
        for name in _reached(schemas, models, set()):
            yield from _value_facts(name, models[name], sent=is_sent)


def model_facts(model):
    """Of a pydantic model that users write."""
    schema = model.model_json_schema()
    for name, own in {**schema.pop("$defs", {}), model.__name__: schema}.items():
        yield from _value_facts(name, own, sent=True)


def _reached(node, models, names):
    if isinstance(node, dict):
        if "$ref" in node and (name := _name(node)) not in names:
            _reached(models[name], models, names.add(name) or names)
        node = list(node.values())
    for child in node if isinstance(node, list) else ():
        _reached(child, models, names)
    return names


def _value_facts(subject, schema, *, sent):
    """What a client sends may gain types; what it receives may not, or the client would trip."""
    options = schema.get("anyOf", [schema])
    kinds = [_name(own) if "$ref" in own else own.get("type", "anything") for own in options]
    if sent:
        yield from (f"{subject} | may be {kind}" for kind in kinds)
    else:
        yield f"{subject} | is {' or '.join(kinds)}"
    for part in (schema, *schema.get("anyOf", ())):
        for key, value in part.items():
            if key == "properties":
                for name, own in value.items():
                    yield from _value_facts(f"{subject}.{name}", own, sent=sent)
            elif key in ("items", "additionalProperties", "propertyNames"):
                if isinstance(value, dict):
                    suffix = " keys" if key == "propertyNames" else "[]"
                    yield from _value_facts(subject + suffix, value, sent=sent)
            elif key == "prefixItems":
                for i, own in enumerate(value):
                    yield from _value_facts(f"{subject}[{i}]", own, sent=sent)
            elif key == "required":
                yield from (f"{subject} | {'needs' if sent else 'has'} {name}" for name in value)
            elif key in ("enum", "const"):
                for word in value if key == "enum" else [value]:
                    yield f"{subject} | may be {json.dumps(word)}"
            elif key not in {*_PROSE, "anyOf", "type", "$ref"}:
                demand = "needs " * (sent and key in _LIMITS)
                yield f"{subject} | {demand}{key} {json.dumps(value)}"


def _name(reference):
    return reference["$ref"].rpartition("/")[2]
