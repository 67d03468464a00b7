import argparse

from crawlbus.cli.options import add_broker, read_config
from crawlbus.config.display import describe_config
from crawlbus.output import show, show_message
from crawlbus.runtime.job import plan_job


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_broker(parser)


def run(args: argparse.Namespace) -> int:
    job = plan_job(read_config(args), needs_storages=False)  # a preset may bring them
    for line in describe_config(job.configurator):
        show(line)
    for source in (source for half in job.halves for source in half.sources if source.binding.is_built_in):
        path = source.binding.settings.get("path")
        if path and str(path) != "-" and not path.exists():  # no mistake yet: another program may still write it
            origin = job.configurator.config.origin(("sources", source.ref.name, "path"))
            show_message(f"warning: {origin.label}: the {source.ref} reads {path}, which does not exist.")
    return 0
