"""Take docs/report.png, the top of the demo's page: python -m scripts.picture. Needs Chromium."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

PICTURE = Path(__file__).parents[1] / "docs" / "report.png"
FLAGS = (
    *("--headless", "--disable-gpu", "--disable-background-networking", "--disable-lcd-text"),
    *("--hide-scrollbars", "--window-size=1060,880", "--host-resolver-rules=MAP * ~NOTFOUND"),
)


def main() -> None:
    with tempfile.TemporaryDirectory() as home:
        env = {"HOME": home, "PATH": os.environ["PATH"], "TZ": "UTC"}
        page = Path(home, "demo.html")
        demo = [sys.executable, "-m", "observer", "demo", "--html", str(page)]
        browser = ["chromium", *FLAGS, f"--screenshot={PICTURE}", page.as_uri()]
        # Chromium does not start as root with its own sandbox on.
        if os.geteuid() == 0:
            browser.append("--no-sandbox")
        for command in (demo, browser):
            subprocess.run(command, env=env, check=True, capture_output=True)
    print(f"wrote {PICTURE}, {PICTURE.stat().st_size // 1000} KB")


if __name__ == "__main__":
    main()
