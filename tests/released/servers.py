"""Copies a task's state out of Redis and RabbitMQ as JSON, and back in. Neither form depends on a server's version."""

import json
from itertools import islice

import pika

_READ = {
    "string": ("GET",),
    "hash": ("HGETALL",),
    "list": ("LRANGE", 0, -1),
    "set": ("SMEMBERS",),
    "zset": ("ZRANGE", 0, -1, "WITHSCORES"),
}
_WRITE = {"string": "SET", "hash": "HSET", "list": "RPUSH", "set": "SADD", "zset": "ZADD"}


def dump_redis(server):
    """Bytes are written as Latin-1."""
    keys = {}
    for key in sorted(server.ask("KEYS", "*")):
        kind = server.ask("TYPE", key).decode()
        command, *arguments = _READ[kind]
        value = server.ask(command, key, *arguments)
        if isinstance(value, dict):
            value = [part for pair in value.items() for part in pair]
        parts = [part.decode("latin-1") for part in ([value] if kind == "string" else value)]
        parts = parts[::-1] if kind == "zset" else parts  # ZADD takes each score first
        keys[key.decode()] = {"type": kind, "parts": parts, "expires_in_ms": server.ask("PTTL", key)}
    return keys


def load_redis(server, keys):
    for key, stored in keys.items():
        if stored["expires_in_ms"] == -1:  # the others would be long gone
            server.ask(_WRITE[stored["type"]], key, *(part.encode("latin-1") for part in stored["parts"]))


def dump_layout(rabbit):
    """The durable queues, and the exchanges and bindings."""

    def listed(what, *columns):
        rows = json.loads(rabbit.control(f"list_{what}", *columns, "--formatter", "json", "--quiet"))
        return sorted((row for row in rows if row[columns[0]].startswith("crawlbus.")), key=str)

    queues = listed("queues", "name", "durable", "arguments")
    return {
        "queues": {q["name"]: {name: value for name, _, value in q["arguments"]} for q in queues if q["durable"]},
        "exchanges": listed("exchanges", "name", "type", "durable", "auto_delete", "internal"),
        "bindings": listed("bindings", "source_name", "destination_name", "routing_key"),
    }


def take_messages(rabbit, queue):
    messages = []
    with rabbit.channel() as channel:
        waiting = channel.queue_declare(queue, passive=True).method.message_count
        for method, properties, body in islice(channel.consume(queue, auto_ack=True, inactivity_timeout=30), waiting):
            kept = {name: value for name, value in vars(properties).items() if value is not None}
            messages.append(
                {
                    "exchange": method.exchange,
                    "routing_key": method.routing_key,
                    "properties": kept,
                    "body": body.decode(),
                }
            )
    return messages


def load_broker(rabbit, layout, messages, task):
    """Declares and publishes as the release did, with `task` in the place of `default` in every name."""

    def own(name):
        return name.replace("crawlbus.default", f"crawlbus.{task}")

    with rabbit.channel() as channel:
        for name, arguments in layout["queues"].items():
            channel.queue_declare(own(name), durable=True, arguments=arguments)
        for exchange in layout["exchanges"]:
            options = {key: exchange[key] for key in ("durable", "auto_delete", "internal")}
            channel.exchange_declare(own(exchange["name"]), exchange["type"], **options)
        for binding in layout["bindings"]:
            channel.queue_bind(*(own(binding[key]) for key in ("destination_name", "source_name", "routing_key")))
        for message in messages:
            address = own(message["exchange"]), own(message["routing_key"])
            properties = pika.BasicProperties(**message["properties"])
            channel.basic_publish(*address, message["body"].encode(), properties, mandatory=True)
