"""The web console's frame, sessions and defences, and its pages Fleet and Settings."""

from console import run_in_browser


def test_signing_in(fleet):
    run_in_browser(fleet, "sign-in.test.js")
