"""Drives Debian's headless Firefox through Marionette, its own protocol. Playwright needs a build of its own."""

import json
import os
import socket
import subprocess
from contextlib import contextmanager

from tests.page.steps import PATIENCE_MS
from tests.support.servers import program
from tests.support.waiting import until

# It calls its maker's hosts unless told not to. For whatever these miss, no name can be looked up.
PREFERENCES = {
    "app.normandy.enabled": False,
    "app.update.disabledForTesting": True,
    "browser.newtabpage.enabled": False,
    "browser.region.network.url": "",
    "browser.safebrowsing.downloads.enabled": False,
    "browser.safebrowsing.malware.enabled": False,
    "browser.safebrowsing.phishing.enabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "dom.push.connection.enabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
}


class Firefox:
    """An element is named by an XPath, and waited for."""

    def __init__(self, stream):
        self._stream = stream
        self._receive()
        self.call("NewSession", timeouts={"implicit": PATIENCE_MS})

    def call(self, command, **parameters):
        body = json.dumps([0, 0, f"WebDriver:{command}", parameters]).encode()
        self._stream.write(b"%d:%b" % (len(body), body))
        self._stream.flush()
        *_, error, answer = self._receive()
        assert error is None, error["message"]
        return answer.get("value")

    def find(self, xpath):
        (element,) = self.call("FindElement", using="xpath", value=xpath).values()
        return element

    def click(self, text):
        self.call("ElementClick", id=self.find(f"//main//*[text()='{text}'][not(@disabled or @hidden)]"))

    def type(self, xpath, text):
        self.call("ElementSendKeys", id=self.find(xpath), text=str(text))

    def _receive(self):
        length = b""
        while (digit := self._stream.read(1)).isdigit():
            length += digit
        return json.loads(self._stream.read(int(length)))


@contextmanager
def firefox(folder):
    """It keeps its profile in `folder`, and saves its downloads there."""
    (profile := folder / "profile").mkdir()
    own = {"marionette.port": 0, "browser.download.dir": str(folder), "browser.download.folderList": 2}
    lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});" for name, value in (PREFERENCES | own).items())
    (profile / "user.js").write_text("\n".join(lines))
    command = [program("firefox-esr"), "--headless", "--marionette", "--no-remote", "--profile", profile]
    env = os.environ | {"HOME": str(folder), "MOZ_DISABLE_NONLOCAL_CONNECTIONS": "1"}
    with subprocess.Popen(command, env=env) as process:
        try:
            port = profile / "MarionetteActivePort"
            until(lambda: port.exists() and port.read_text())
            with socket.create_connection(("127.0.0.1", int(port.read_text()))) as line, line.makefile("rwb") as stream:
                yield Firefox(stream)
        finally:
            process.terminate()
