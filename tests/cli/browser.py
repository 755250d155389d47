"""Headless Chromium, driven through its debugging pipe, so that no port is opened."""

import base64
import json
import os
import select
import signal
import subprocess

from support import PATIENCE_S, wait_until

FLAGS = [
    "--headless",
    "--no-sandbox",  # which containers do not allow; it opens only our own files
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--remote-debugging-pipe",
]


class Browser:
    def __init__(self, program, profile):
        # Chromium reads commands on descriptor 3 and answers on 4.
        wiring = 'exec "$0" "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1'
        self.process = subprocess.Popen(
            ["sh", "-c", wiring, program, *FLAGS, f"--user-data-dir={profile}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,
        )
        self.unread, self.sent, self.events, self.session = b"", 0, [], {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Runtime", "Network", "Log"):
            self.call(f"{domain}.enable")

    def close(self):
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.communicate()

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], PATIENCE_S)[0], "Chromium hangs"
            more = self.process.stdout.read(1 << 20)
            assert more, "Chromium has exited"
            self.unread += more
        message, self.unread = self.unread.split(b"\0", 1)
        return json.loads(message)

    def call(self, method, **params):
        self.sent += 1
        message = {"id": self.sent, "method": method, "params": params} | self.session
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        while (reply := self.receive()).get("id") != self.sent:
            self.events.append(reply)
        assert "error" not in reply, reply
        return reply["result"]

    def evaluate(self, expression):
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def open(self, path, width=1200, scheme="light", media="screen"):
        self.events.clear()
        self.call(
            "Emulation.setDeviceMetricsOverride",
            width=width,
            height=900,
            deviceScaleFactor=1,
            mobile=False,
        )
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.call("Emulation.setEmulatedMedia", media=media, features=features)
        self.call("Page.navigate", url=path.as_uri())
        loaded = f"location.href === '{path.as_uri()}' && document.readyState === 'complete'"
        wait_until(lambda: self.evaluate(loaded))

    def texts(self, selector):
        found = f"[...document.querySelectorAll('{selector}')]"
        return self.evaluate(f"{found}.filter(e => !e.hidden).map(e => e.textContent)")

    def mouse(self, action, selector, share=0.5, **options):
        """Acts at a share of the element's width."""
        box = self.evaluate(
            f"(e => (e.scrollIntoView({{block: 'nearest'}}), e.getBoundingClientRect().toJSON()))"
            f"(document.querySelector('{selector}'))"
        )
        x, y = box["x"] + share * box["width"], box["y"] + box["height"] / 2
        self.call("Input.dispatchMouseEvent", type=f"mouse{action}", x=x, y=y, **options)

    def drag(self, selector, start, end):
        self.mouse("Pressed", selector, start, button="left", clickCount=1)
        self.mouse("Moved", selector, end, button="left")
        self.mouse("Released", selector, end, button="left", clickCount=1)

    def seen(self, *methods):
        return [event["params"] for event in self.events if event.get("method") in methods]

    def requests(self):
        return [params["request"]["url"] for params in self.seen("Network.requestWillBeSent")]

    def problems(self):
        return self.seen("Runtime.exceptionThrown", "Log.entryAdded")

    def pdf(self):
        return base64.b64decode(self.call("Page.printToPDF")["data"])
