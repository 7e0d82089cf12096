"""What `log` prints besides rows."""

SOURCE = "unified-log"
HEADER = r"Filtering the log data|Skipping info and debug|Timestamp +(?:Ty|Thr|\()"
REFUSAL = r"log: (?:Cannot run|Must be admin|Could not open)"
DROPPED = "=== Messages dropped"
