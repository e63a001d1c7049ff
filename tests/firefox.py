"""Drives a headless Firefox through Marionette, its remote protocol, on the loopback interface."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import time

from tests import harness, system

_ELEMENT = "element-6066-11e4-a52e-4f735466cecf"  # WebDriver's key for a reference to one.
_PREFERENCES = {
    "marionette.port": 0,  # Any free one.
    # Firefox must reach nothing but the file that it is shown.
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "browser.region.network.url": "",
    "browser.startup.page": 0,
    "browser.startup.homepage_override.mstone": "ignore",
    "app.update.disabledForTesting": True,
    "dom.ipc.processPrelaunch.enabled": False,
    **dict.fromkeys(
        (
            "app.normandy.enabled",
            "app.update.auto",
            "browser.newtabpage.enabled",
            "browser.safebrowsing.downloads.enabled",
            "browser.safebrowsing.malware.enabled",
            "browser.safebrowsing.phishing.enabled",
            "browser.search.update",
            "datareporting.healthreport.uploadEnabled",
            "datareporting.policy.dataSubmissionEnabled",
            "datareporting.usage.uploadEnabled",
            "dom.push.connection.enabled",
            "extensions.getAddons.cache.enabled",
            "extensions.systemAddon.update.enabled",
            "extensions.update.enabled",
            "media.gmp-manager.updateEnabled",
            "network.captive-portal-service.enabled",
            "network.connectivity-service.enabled",
            "toolkit.telemetry.enabled",
            "toolkit.telemetry.unified",
        ),
        False,
    ),
}
KEYS = {"Enter": "\ue007", "Escape": "\ue00c", "ArrowRight": "\ue014", "ArrowDown": "\ue015"}


def eventually(find):
    deadline = time.monotonic() + harness.TIMEOUT
    while not (found := find()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.05)
    return found


class Firefox:
    def __init__(self, stream):
        self._stream = stream
        self._receive()  # A greeting.
        self.command("NewSession")
        self.command("SetTimeouts", script=harness.TIMEOUT * 1000)
        self.command("SetWindowRect", width=1300, height=1000)

    def command(self, name, **parameters):
        message = json.dumps([0, 0, f"WebDriver:{name}", parameters]).encode()
        self._stream.write(b"%d:%b" % (len(message), message))
        self._stream.flush()
        _, _, error, result = self._receive()
        assert not error, error
        return result

    def _receive(self):
        length = b""
        while (digit := self._stream.read(1)).isdigit():
            length += digit
        return json.loads(self._stream.read(int(length)))

    def evaluate(self, expression, *arguments):
        return self.command("ExecuteScript", script=f"return {expression}", args=arguments)["value"]

    def find(self, selector, text=""):
        """Waits for an element with this text in it."""
        script = (
            "[...document.querySelectorAll(arguments[0])].find(e => e.textContent.includes(arguments[1]))"
        )
        return eventually(lambda: self.evaluate(script, selector, text))

    def click(self, selector, text=""):
        """Once the page has drawn what was chosen so far, as drawing replaces elements."""
        self.command("ExecuteAsyncScript", script="requestAnimationFrame(arguments[0])", args=[])
        self.command("ElementClick", id=self.find(selector, text)[_ELEMENT])

    def press(self, *keys):
        kinds = "keyDown", "keyUp"
        self._perform({"type": "key"}, [{"type": t, "value": KEYS.get(k, k)} for k in keys for t in kinds])

    def drag(self, selector, *offsets, pointer="mouse"):
        """Through these distances to the right of the element's middle."""
        origin = self.find(selector)
        self.evaluate("arguments[0].scrollIntoView({block: 'center'})", origin)
        start, *moves = ({"type": "pointerMove", "origin": origin, "x": round(x), "y": 0} for x in offsets)
        actions = [start, {"type": "pointerDown", "button": 0}, *moves, {"type": "pointerUp", "button": 0}]
        self._perform({"type": "pointer", "parameters": {"pointerType": pointer}}, actions)

    def _perform(self, source, actions):
        self.command("PerformActions", actions=[{"id": "user", **source, "actions": actions}])
        self.command("ReleaseActions")


@contextlib.contextmanager
def started(profile):
    """`profile` is an empty folder."""
    lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in _PREFERENCES.items())
    (profile / "user.js").write_text("".join(lines))
    options = "--headless", "--marionette", "--no-remote", "--profile", profile, "about:blank"
    with subprocess.Popen(
        [system.tool("firefox-esr", "firefox"), *options],
        env=os.environ | {"HOME": str(profile), "MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as process:
        try:
            file = profile / "MarionetteActivePort"
            port = int(eventually(lambda: file.exists() and file.read_text()))
            with (
                socket.create_connection(("127.0.0.1", port), harness.TIMEOUT) as connection,
                connection.makefile("rwb") as stream,
            ):
                yield Firefox(stream)
        finally:
            os.killpg(process.pid, signal.SIGKILL)
