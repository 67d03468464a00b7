import argparse
import asyncio

from crawlbus.cli.options import add_broker, add_json, configure, whole_number
from crawlbus.output import count, one_line, show, show_json, show_message
from crawlbus_shared.amqp.broker import Broker
from crawlbus_shared.amqp.dead_letters import list_dead_letters, replay_dead_letters
from crawlbus_shared.passwords import mask_passwords

_MAX_EXCERPT_LENGTH = 200


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--replay", action="store_true", help="Send them all back to the queues that they came from.")
    parser.add_argument(
        "--limit", type=whole_number(1, 10_000), default=20, metavar="N", help="List this many. Default: 20."
    )
    add_json(parser)
    add_broker(parser)


def run(args: argparse.Namespace) -> int:
    broker = configure(args).service(Broker)
    broker.require_url()
    if not args.replay:
        asyncio.run(_list(broker, args.limit, args.json))
    elif args.json:
        show_json({"replayed": asyncio.run(replay_dead_letters(broker))})
    else:
        show(f"Replayed {count(asyncio.run(replay_dead_letters(broker)), 'dead letter')}.")
    return 0


async def _list(broker: Broker, limit: int, as_json: bool) -> None:
    total = (await broker.queue_depths())["dead_letters"]
    letters = [
        {
            "queue": letter.queue,
            "error": mask_passwords(letter.error),
            "body": mask_passwords(letter.body.decode(errors="backslashreplace")),
        }
        for letter in await list_dead_letters(broker, limit)
    ]
    if as_json:
        show_json({"total": total, "dead_letters": letters})
        return
    for letter in letters:
        show(one_line(f"{letter['queue']}: {letter['error']}"))
        show(f"    {one_line(letter['body'])[:_MAX_EXCERPT_LENGTH]}")
    shown = f", of which {len(letters)} are shown" if len(letters) < total else ""
    show_message(f"{count(total, 'dead letter')}{shown}.{' --replay sends them back.' if total else ''}")
