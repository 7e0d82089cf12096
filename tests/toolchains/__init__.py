"""Real tools in the real client, with the sandbox off and on. The difference is the truth.

As root, after .ci/lab and .ci/toolchains:

    python -m tests.toolchains [--dump FILE] [PATTERN...]
"""
