"""`mixedtrace tizen`."""

import argparse
import os
from pathlib import Path

from mixedtrace.cli.main import say
from mixedtrace.cli.report import print_after_run
from mixedtrace.cli.run import add_recording_output
from mixedtrace.devices.sdb import Device, list_devices
from mixedtrace.errors import UsageError
from mixedtrace.launch.options import add_recording_options, chosen_options, option_variables
from mixedtrace.launch.output import default_output, make_room
from mixedtrace.text import escaped

EXAMPLE = """
mixedtrace tizen apps
mixedtrace tizen run org.example.Gallery --native -o gallery.mxt
"""


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)
    actions.add_parser("devices", help="list the connected devices").set_defaults(action=_devices)
    apps = actions.add_parser("apps", help="list a device's apps")
    apps.set_defaults(action=_apps)
    record = actions.add_parser("run", help="record an app until Ctrl-C, and report", allow_abbrev=False)
    record.set_defaults(action=_record)
    for action in (apps, record):
        action.add_argument("-s", "--serial", help="the device, if several are connected")
    record.add_argument("app", metavar="APP_ID")
    record.add_argument("--duration", type=float, metavar="SECONDS", help="stop the app after this long")
    record.add_argument("--as-root", action="store_true", help="run the app as root, and not as its user")
    add_recording_output(record)
    add_recording_options(record)


def _print_rows(rows: dict[str, str]) -> None:
    width = max(map(len, rows), default=0)
    for key, text in rows.items():
        print(escaped(f"{key:{width}}  {text}"))


def _devices(args: argparse.Namespace) -> int:
    devices = list_devices()
    _print_rows({device.serial: f"{device.state}  {device.name}" for device in devices})
    if not devices:
        say("no device is connected")
    return 0


def _apps(args: argparse.Namespace) -> int:
    from mixedtrace.devices.tizen import list_apps

    _print_rows(dict(sorted(list_apps(Device.choose(args.serial)).items())))
    return 0


def _record(args: argparse.Namespace) -> int:
    from mixedtrace.devices.tizen_recording import TizenRecording

    if args.duration is not None and not args.duration > 0:
        raise UsageError("--duration must be a positive number of seconds")
    variables = option_variables(chosen_options(args), os.environ)
    output: Path = args.output or default_output([args.app])
    device = Device.choose(args.serial)
    with device.as_root():
        recording = TizenRecording(device, args.app, args.as_root, say)
        make_room(output, args.force)
        status = recording.record(output, variables, args.duration)
    if not args.quiet:
        print_after_run(output, args.mine)
        say(f"the trace is in {output}")
    return status


def run(args: argparse.Namespace) -> int:
    status: int = args.action(args)
    return status
