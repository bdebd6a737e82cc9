"""Who is running a command, for the audit trail."""

import os
import pwd


def user_name() -> str:
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:  # containers run under numbers that have no name
        return f"uid {os.getuid()}"
