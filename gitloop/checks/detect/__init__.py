"""Finding what a project itself checks, the setup that this needs, and where its packages come from.

The lines go into the team's policy, so they name no path of this machine. Checks run in a fresh checkout, which holds
no ignored file that setup did not make.
"""

from gitloop.checks.detect.project import Detected as Detected
from gitloop.checks.detect.project import detect as detect
