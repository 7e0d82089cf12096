"""Work out from a command's output what a sandbox refused it, for any agent.

Call `quick.may_tell`, which most output fails, and then `diagnosis.diagnose`. Neither does any I/O.
"""
