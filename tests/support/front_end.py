import re
import signal

import httpx
import lxml.html

from support.waiting import eventually


class FrontEnd:
    """`crawlbus serve` on a free port, and a client of it."""

    def __init__(self, machine, *flags):
        self.machine, self.job = machine, machine.start("serve", "--port", 0, *flags)
        started = eventually(lambda: re.search(r":(\d+)/ until", self.job.stderr) or self.job.process.poll(), 60)
        assert isinstance(started, re.Match), self.job.stderr
        self.url = f"http://127.0.0.1:{started[1]}"
        self.client = httpx.Client(base_url=self.url, trust_env=False, timeout=120)

    def get(self, path, status=200, headers=None, **parameters):
        response = self.client.get(path, params=parameters or None, headers=headers)
        assert response.status_code == status, response.text
        return response

    def page(self, path, status=200, **parameters):
        return lxml.html.fromstring(self.get(path, status, **parameters).text)

    def text(self, path, status=200, **parameters):
        return " ".join(self.page(path, status, **parameters).body.text_content().split())

    def search(self, query, **parameters):
        return self.get("/api/search", q=query, **parameters).json()

    def add(self, *urls):
        response = self.client.post("/api/urls", json={"urls": urls})
        assert response.status_code == 202, response.text
        return response.json()

    def stop(self, number=signal.SIGTERM):
        self.job.process.send_signal(number)
        return self.job.wait(0)
