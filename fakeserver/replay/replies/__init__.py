"""Reads a recorded reply, and cuts it on the wire so that all before the cut stays as it was recorded."""

from cutproof.fakeserver.replay.replies.layout import Ending, Part
from cutproof.fakeserver.replay.replies.recorded import RecordedReply, read_reply

__all__ = ["Ending", "Part", "RecordedReply", "read_reply"]
