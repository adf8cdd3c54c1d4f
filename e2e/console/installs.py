"""Installs the browser, and prints an interpreter that can drive it."""

from pathlib import Path

from bench.testbed import host


def main() -> int:
    host.require("chromium", "chromium")
    # So that screenshots show the other scripts.
    fonts = Path("/usr/share/fonts/truetype")
    host.require(fonts / "noto/NotoSansArabic-Regular.ttf", "fonts-noto-core")
    host.require(fonts / "wqy", "fonts-wqy-microhei")
    print(host.python("console-python", Path(__file__).parent / "requirements.txt"))
    return 0


if __name__ == "__main__":
    host.main(main)
